/*
 * `file` records. Only root can have fanotify report on a whole file system, with the process
 * behind each change. So while the account has processes, the broker marks its file systems for the
 * host's file reader, and connects that reader to the account's recorder.
 */
#pragma once

#include "agent/root/broker/broker.h"

/* Makes the watch cover every writable root, before a command can write there; or ends it if the
 * policy has none. */
void file_marks_follow(struct broker *broker);
/* For when the account has had no process for some seconds. The next watch costs a new start. */
void file_marks_rest(struct broker *broker);

/* Leaves the recorder's watch running. */
void file_marks_done(struct file_marks *marks);

/*
 * `file` records. Only root can have fanotify report on a whole file system, with the process
 * behind each change. So while the account has processes, the broker marks its file systems for the
 * host's file reader, and connects that reader to the account's recorder.
 */
#pragma once

#include "agent/lib/list.h"

#include <systemd/sd-event.h>

struct broker;

/* Starts zeroed, with no group. Events wait in the two descriptors while a reader is replaced. */
struct file_marks {
    int group;      /* -1 while nothing is watched */
    int stream;     /* the recorder's end; only with a group */
    size_t version; /* of the writable paths and the host's mounts that the file reader knows */
    sd_event_source *recorder, *reader; /* wait for their ends */
    sd_event_source *retry;
    struct list failed; /* those that are on record as unwatched */
};

/* Makes the watch cover every writable root, before a command can write there; or ends it if the
 * policy has none. */
void file_marks_follow(struct broker *broker);
/* For when the account has had no process for some seconds. The next watch costs a new start. */
void file_marks_rest(struct broker *broker);

/* Leaves the recorder's watch running. */
void file_marks_done(struct file_marks *marks);

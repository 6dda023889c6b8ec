/*
 * `file` records. Only root can have fanotify report on a whole file system, with the process
 * behind each change. So the broker sets that up while the account has processes, and the recorder
 * reads it.
 */
#pragma once

#include "agent/lib/list.h"

struct broker;

struct file_marks {
    int group;          /* -1 while nothing is watched */
    size_t n_roots;     /* of the views' writable paths, those that the recorder knows */
    struct list failed; /* those that are on record as unwatched */
};

/* Makes the watch cover every writable root, before a command can write there; or ends it if the
 * policy has none. */
void file_marks_follow(struct broker *broker);
/* For when the account has no process. */
void file_marks_rest(struct broker *broker);

/* Leaves the recorder's watch running. */
void file_marks_done(struct file_marks *marks);

/*
 * `file` records. Only root can have fanotify report on a whole file system, with the process
 * behind each change. So the broker sets that up while the account has processes, and the recorder
 * reads it.
 */
#pragma once

#include "agent/lib/list.h"

#include <systemd/sd-event.h>

struct broker;

struct file_marks {
    int group;      /* -1 while nothing is watched */
    size_t version; /* of the writable paths and the host's mounts that the recorder knows */
    sd_event_source *recorder; /* waits for its end, and then for the time to start another */
    struct list failed;        /* those that are on record as unwatched */
};

/* Makes the watch cover every writable root, before a command can write there; or ends it if the
 * policy has none. */
void file_marks_follow(struct broker *broker);
/* For when the account has no process. */
void file_marks_rest(struct broker *broker);

/* Leaves the recorder's watch running. */
void file_marks_done(struct file_marks *marks);

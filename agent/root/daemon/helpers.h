/*
 * The children that keep watch for the daemon's first process, so that a slow name service
 * or journal delays no command. Each is started again if it ends.
 */
#pragma once

#include "agent/lib/watch.h"

#include <systemd/sd-event.h>

enum watch_child {
    /* Writes the heartbeat and looks for strays. With it, a reader of file events stands by. */
    WATCH_ROUNDS,
    WATCH_RESCUE, /* copies the records that journald has dropped; see agent/lib/audit/spool.h */
    WATCH_CHILD_COUNT,
};

struct watch;

/* The child starts work at once. *error is one line that the caller frees. */
int watch_start(sd_event *event, enum watch_child which, struct watch **watch, char **error);

/* Accepts NULL. */
void watch_free(struct watch *watch);

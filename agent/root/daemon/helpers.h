/*
 * What keeps watch for the daemon's first process: the writer of the heartbeat, which also looks
 * for strays, and a reader of file events that stands by. Each is started again if it ends.
 */
#pragma once

#include "agent/lib/watch.h"

#include <systemd/sd-event.h>

struct watch;

/* The child starts work at once. *error is one line that the caller frees. */
int watch_start(sd_event *event, struct watch **watch, char **error);

/* Accepts NULL. */
void watch_free(struct watch *watch);

/*
 * What keeps watch for the daemon's first process: the writer of the heartbeat, which also looks
 * for strays, and a reader of file events that stands by. Each is started again if it ends.
 */
#pragma once

#include <systemd/sd-event.h>

/* *error is one line that the caller frees. */
int helpers_start(sd_event *event, char **error);
void helpers_stop(void);

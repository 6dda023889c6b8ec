/*
 * The daemon's watch over the host: it looks for strays, which are a designated account's processes
 * outside its sandbox, and writes the heartbeat. A root child of the main process does the
 * work, so that a slow name service or journal delays no command. It is started again if it ends.
 */
#pragma once

#include <systemd/sd-event.h>

#define WATCH_HEARTBEAT_SECONDS 300
#define WATCH_SCAN_SECONDS 10

/* The values of a heartbeat's PADDOCK_PAM. */
#define WATCH_PAM_WIRED "wired"
#define WATCH_PAM_BROKEN "broken"

struct watch;

/* The first round comes at once. *error is one line that the caller frees. */
int watch_start(sd_event *event, struct watch **watch, char **error);

/* Accepts NULL. */
void watch_free(struct watch *watch);

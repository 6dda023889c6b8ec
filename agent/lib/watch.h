/* What the watcher's rounds mean to the daemon that starts it, and to readers of its records. */
#pragma once

#define WATCH_HEARTBEAT_SECONDS 300
#define WATCH_SCAN_SECONDS 10

/* The values of a heartbeat's PADDOCK_PAM. */
#define WATCH_PAM_WIRED "wired"
#define WATCH_PAM_BROKEN "broken"

/* The watcher's channel to the log. */
#define WATCH_AUDIT_FD 3

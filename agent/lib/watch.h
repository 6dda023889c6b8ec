/* What the watcher's rounds mean to the daemon that starts it, and to readers of its records. */
#pragma once

#define WATCH_HEARTBEAT_SECONDS 300
#define WATCH_SCAN_SECONDS 10

/* The values of a heartbeat's PADDOCK_PAM. */
#define WATCH_PAM_WIRED "wired"
#define WATCH_PAM_BROKEN "broken"

/* The watcher's channel to the log. */
#define WATCH_AUDIT_FD 3
/* HOST_SOCKETS_BELL, and a fanotify group for HOLD_MARK. Without one, they are /dev/null. */
#define WATCH_BELL_FD 4
#define WATCH_GROUP_FD 5

/* With Paddock's own log, where it looks for the record that excuses a process. */
#define WATCH_JOURNAL_DIR "/var/log/journal"
#define WATCH_RUNTIME_JOURNAL_DIR "/run/log/journal"

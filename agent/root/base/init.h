/* How base_build.c starts paddock-init. */
#pragma once

#define INIT_PROGRAM PADDOCK_LIBEXEC_DIR "/paddock-init"

/* It holds a lock on this file for as long as it lives. */
#define INIT_LOCK_FD 3

/* In a task, it keeps the task's mount namespace open here, for the next broker. */
#define INIT_KEPT_FD 5

/* It writes one NUL byte to its standard error when it is ready. */

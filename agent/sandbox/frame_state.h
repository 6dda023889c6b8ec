/* What frame.c and frame_build.c share. */
#pragma once

#include "agent/sandbox/frame.h"

/* The lock file's one byte. It is written last, so a frame without it was never finished. */
enum frame_mark {
    FRAME_OWN_PROC = 'o',
    FRAME_HOST_PROC = 'h',
};

/* The frame whose first process holds the lock, finished or not. Gives -ESRCH if there is none. */
int frame_open(int lock, uid_t uid, struct frame **frame);

/* What base.c and base_build.c share. */
#pragma once

#include "agent/root/base/base.h"

/* The lock file's one byte. It is written last, so a base without it was never finished. */
enum base_mark {
    BASE_OWN_PROC = 'o',
    BASE_HOST_PROC = 'h',
};

/* The base whose first process holds the lock, finished or not. Gives -ESRCH if there is none. */
int base_open(int lock, uid_t uid, struct base **base);

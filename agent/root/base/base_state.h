/* A base's lock file, which base.c, base_adopt.c and base_build.c share. */
#pragma once

#include <sys/types.h>

/*
 * Stands for all that a running sandbox shares with the daemon: its layout, the files in its state
 * folder, and the messages of the processes that outlast a restart. Raise it with a change to any
 * of those, or with a fix that must reach them. The upgrade then ends every running sandbox.
 */
#define BASE_FORMAT '3'

enum base_proc {
    BASE_OWN_PROC = 'o',
    BASE_HOST_PROC = 'h',
};

/* The file's content. It is written last, so a base without it was never finished. */
struct base_mark {
    char proc;
    char format; /* formats 1 and 2 lack this byte */
};

struct base;

/* The base whose first process holds the lock, finished or not. Gives -ESRCH if there is none. */
int base_open(int lock, uid_t uid, struct base **base);

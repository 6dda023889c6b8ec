/* The memory and the files of a process whose call seccomp is holding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CALLER_BLOCK 4096U /* divides every page size */

/* One block of the caller's memory. Arguments lie close together, so few reads are needed. */
struct window {
    int memory; /* from proc_open_memory(), and not owned */
    uint64_t start;
    bool filled;
    char bytes[CALLER_BLOCK];
};

/* `size` is 4 or 8. */
int caller_read_number(struct window *window, uint64_t address, size_t size, uint64_t *number);
/* Gives -E2BIG for one that does not fit. */
int caller_read_string(struct window *window, uint64_t address, char *text, size_t size);

/* An O_PATH descriptor for a path as the process with that root would follow it. */
int caller_open(int root, const char *path, int flags);

/*
 * The named pipes that the host's processes have open or wait to open, apart from the account's
 * own. A read-only mount does not keep anyone from writing to one. Needs root.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/root/mounts/scan.h"

/* All zeroes at first. The caller clears the list. */
struct pipes {
    struct scan scan;
    struct list known; /* a pipe stays here for as long as it exists */
};

/* Adds the paths. `proc` is the host's /proc. */
int pipes_list(struct pipes *pipes, int proc, uid_t account, struct list *paths);

/*
 * The files to which the host's processes have bound Unix sockets: in any network namespace but a
 * sandbox's, by any name, and wherever the file has been moved since. Without root, only those
 * that were bound to an absolute path in this network namespace.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/root/mounts/mount_table.h"
#include "agent/root/mounts/networks.h"

/* Starts as SOCKETS_UNREAD. */
struct sockets {
    int diag;
    struct networks networks;
    struct bound_socket *known; /* sorted */
    size_t n_known;
};

#define SOCKETS_UNREAD ((struct sockets){.diag = -1})

/* Adds the paths, sorted. `proc` is the host's /proc, and the mounts are the host's. */
int sockets_list(struct sockets *sockets, int proc, uid_t account, const struct mount_table *mounts,
                 struct list *paths);

void sockets_clear(struct sockets *sockets);

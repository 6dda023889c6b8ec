/* Finds the file of a Unix socket whose name does not lead to it. Needs root. */
#pragma once

#include "agent/root/mounts/mount_table.h"

#include <stdint.h>

struct bound_socket {
    uint32_t id;            /* the socket's inode number */
    uint32_t device, inode; /* its file's, as the kernel counts them */
    char *name;             /* as it was bound; NULL if that means nothing here */
    char *path;             /* where the file is on the host; NULL if that is unknown */
    bool wanted;            /* to be looked for */
    bool found;             /* the path has been seen to lead to the file */
};

/* For qsort() and bsearch(). */
int socket_file_compare(const void *a, const void *b);

bool socket_file_is_at(const struct bound_socket *socket, const char *path);

/* Asks the processes that hold the wanted ones of these sockets, which are sorted. */
void socket_file_find(struct bound_socket *sockets, size_t count, int proc,
                      const struct mount_table *mounts);

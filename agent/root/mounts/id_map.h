/*
 * The map that closes the host's sockets and named pipes. The kernel refuses every write to a file
 * whose group has no mapping on its mount, and counts a connect as one. So the map has every user,
 * but only the account's own groups, each as itself.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Sorted. All zeroes is the empty set; the owner frees `all`. */
struct gid_set {
    gid_t *all;
    size_t count;
};

void gid_set_add(struct gid_set *set, gid_t gid);

/* The lines of a gid_map. If the kernel would not take so many, neighbours share one. Pure. */
char *id_map_lines(const struct gid_set *set);

/*
 * A user namespace that only holds the map; no process enters it. Gives -EOPNOTSUPP where the host
 * allows none.
 */
int id_map_open(const char *lines);

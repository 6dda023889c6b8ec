/* A tree of files in memory, so that what is compared, tested and written is one and the same. */
#pragma once

#include "agent/lib/list.h"

#include <sys/stat.h>

struct snapshot_entry {
    char *name;  /* below the tree's top */
    mode_t mode; /* of a regular file or a folder */
    uid_t uid;
    gid_t gid;
    char *bytes;
    size_t size;
};

/* Starts zeroed. A folder comes before what is in it. */
struct snapshot {
    struct snapshot_entry *entries;
    size_t count, n_bytes;
};

/*
 * Adds those of the names that are in the folder, with all below them. Links are followed, and
 * names that start with a dot are left out.
 */
int snapshot_read(struct snapshot *snapshot, const char *folder, const struct list *names,
                  char **error);
/* The names in a folder that do not start with a dot, sorted. */
int snapshot_list(const char *folder, struct list *names);
void snapshot_add(struct snapshot *snapshot, struct snapshot_entry entry);
void snapshot_clear(struct snapshot *snapshot);

struct snapshot_entry *snapshot_find(const struct snapshot *snapshot, const char *name);

/* Makes the file of that name what it is in `model`: the same, with its folders, or missing. */
void snapshot_follow(struct snapshot *snapshot, const struct snapshot *model, const char *name);

/* Adds the names that only one has, or whose bytes, mode or owner differ, sorted. */
void snapshot_compare(const struct snapshot *a, const struct snapshot *b, struct list *names);

/* Into an empty folder, and onto the disk. */
int snapshot_write(const struct snapshot *snapshot, const char *folder);

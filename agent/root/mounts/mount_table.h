/* The mounts of a namespace, as /proc/PID/mountinfo lists them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct mount_entry {
    int id;
    char device[24];  /* MAJOR:MINOR */
    const char *root; /* the folder of the file system that is mounted */
    const char *point;
    const char *type;
    const char *source;
    const char *options; /* the file system's */
};

/* All zeroes is an empty table. */
struct mount_table {
    struct mount_entry *entries;
    size_t count;
    struct libmnt_table *parsed; /* owns the entries' texts */
};

#define MOUNT_TABLE_EACH(entry, table) \
    for (const struct mount_entry *(entry) = (table)->entries; \
         (entry) && (entry) < (table)->entries + (table)->count; (entry)++)

/* Replaces the table by that of this process's namespace. `proc` is the host's /proc. */
int mount_table_read(int proc, struct mount_table *table);
void mount_table_clear(struct mount_table *table);

/* Whether the same folder is mounted at the same place. Ids differ between namespaces. */
bool mount_table_has(const struct mount_table *table, const struct mount_entry *wanted);

/* Whether it shows another machine's files, or a program's. */
bool mount_entry_is_foreign(const struct mount_entry *entry);

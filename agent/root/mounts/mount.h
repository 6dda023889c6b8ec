/* The kernel's mount calls, by descriptor. Each gives a new descriptor, 0 or a negative errno. */
#pragma once

#include <linux/mount.h>
#include <stdbool.h>

#define MOUNT_PLAIN (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define MOUNT_READ_ONLY (MOUNT_PLAIN | MOUNT_ATTR_RDONLY)

/*
 * A detached copy of a file or folder in the current namespace, with the mounts below it. It gets
 * the `attributes`, and neither sends nor receives later mounts.
 */
int mount_copy(int source, unsigned attributes);

/* The same without the mounts below, where the kernel allows that. */
int mount_copy_alone(int source, unsigned attributes);

/* A detached copy through which a read-only mount can be written. */
int mount_copy_writable(int source);

/* A detached new file system. `options` are names and values in turn, up to a NULL name. */
int mount_create(const char *type, const char *const *options);

int mount_restrict(int mount, unsigned attributes);
/* Gives 1, or 0 if one of its file systems takes no ID map or if `map` is negative. */
int mount_map(int mount, int map);
int mount_allow_devices(int mount);
int mount_attach(int mount, int target);

/* Changes the working directory. */
int mount_detach(int folder, const char *name, bool even_in_use);

/* Makes a file system forget the names that it has looked up. */
int mount_forget_names(int mount);

bool mount_is_root(int fd);

/* The number by which a mount table knows the file's mount. Asks no server. */
int mount_id(int fd);

/* The fanotify group that reports on the accounts' file systems. Both calls need root. */
#pragma once

#include "agent/root/mounts/mount_table.h"

/* A write through a mapping shows only when the file is closed. */
#define FILE_EVENTS (FAN_CREATE | FAN_MODIFY | FAN_ATTRIB | FAN_CLOSE_WRITE | FAN_DELETE | FAN_MOVE)

/* Gives a descriptor, which the caller closes. */
int file_group_open(void);

/* Adds the whole file system of this open file. `mounts` are those of the caller's namespace. */
int file_group_add(int group, int fd, const struct mount_table *mounts);

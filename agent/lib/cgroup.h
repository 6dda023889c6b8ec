/* Control groups of version 2, for the programs that limit and freeze an account. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Where the hierarchy is mounted. Static. */
const char *cgroup_root(void);

/* The folder of the process's group, or NULL. The caller frees it. */
char *cgroup_of(pid_t pid);

/* These give 0 or a negative errno. */
int cgroup_write(const char *group, const char *file, const char *text);
int cgroup_move(const char *group, pid_t pid);

/*
 * The number after `label` at the start of one of a file's lines; with "", its first. "max" gives
 * INT64_MAX, and a missing file or label -1.
 */
int64_t cgroup_number(const char *group, const char *file, const char *label);

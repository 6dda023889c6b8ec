/* A process's files in /proc, by its id. */
#pragma once

#include "agent/lib/process.h"

#include <stdint.h>
#include <sys/ioctl.h>

/* Enough of a status file for the name, the ids and the owners. */
#define PROC_STATUS_SIZE 512

/* Linux 6.13: PIDFD_GET_INFO, with the first version of its structure. */
#define PROC_GET_INFO _IOWR(0xFF, 11, struct proc_info)
struct proc_info {
    uint64_t mask, cgroup;
    uint32_t thread, process, parent, uid, rest[8];
};

int proc_status(pid_t pid, char status[PROC_STATUS_SIZE]);

/* The ids of a thread's process, of that process's parent, and of its real user. */
int proc_family(pid_t thread, pid_t *process, pid_t *parent, uid_t *uid);

/* The target of a link such as "exe" or "fd/3", or NULL. The caller frees it. */
char *proc_link(pid_t pid, const char *name);
char *proc_own_link(int fd);

/* Gives an O_PATH descriptor, which the caller closes, or a negative errno. */
int proc_open(pid_t pid, const char *name);

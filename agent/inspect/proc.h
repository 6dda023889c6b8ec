/*
 * A process's entries in /proc, by its id. What the kernel closes to this process is borrowed from
 * its holder, all of one process's at once.
 */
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

/* Drops what is borrowed. It is due after each piece of work, since a process does not stay put. */
void proc_forget(void);

/* Gives a descriptor, which the caller closes, or a negative errno. */
int proc_open(pid_t pid, const char *name, int flags);
int proc_open_memory(pid_t pid);

/* Reads at most size - 1 bytes, and ends them with NUL. */
int proc_read(pid_t pid, const char *name, char *text, size_t size);

/* The ids of a thread's process, of that process's parent, and of its real user. */
int proc_family(pid_t thread, pid_t *process, pid_t *parent, uid_t *uid);

/* The number of a namespace such as "ns/uts", or 0. */
ino_t proc_namespace(pid_t pid, const char *name);

/* The target of a link such as "exe", or NULL. The caller frees it. */
char *proc_link(pid_t pid, const char *name);
/* The same for one of its descriptors, or AT_FDCWD. */
char *proc_descriptor_link(pid_t pid, int fd);
char *proc_own_link(int fd);

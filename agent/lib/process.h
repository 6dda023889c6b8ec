/* Reading about processes, and starting them clean. */
#pragma once

#include "agent/lib/cleanup.h"

#include <sys/wait.h>

/* Reads at most size - 1 bytes of a file in /proc and ends them with NUL. Gives the length. */
ssize_t process_read(int directory, const char *name, char *buffer, size_t size);

/* An O_PATH descriptor of its folder in /proc, or -1 with errno set. */
int process_open(pid_t pid);

/* The number after "\nLABEL:" in the text of a status file, or `fallback`. */
unsigned long long process_field(const char *status, const char *label, int base,
                                 unsigned long long fallback);

/* Who logged in: the kernel's login uid, or else the uid of the eldest ancestor that is not root's,
 * or -1. */
uid_t process_login_uid(pid_t pid);

/* The parent's id, or 0. */
pid_t process_parent(pid_t pid);

/*
 * Whether the process is still a copy of a root service, such as sshd, so that no program of an
 * account's has chosen its environment. Paddock's own programs are no such service.
 */
bool process_is_fresh_from_service(pid_t pid);

/* Closes every descriptor from `first` on, but for those listed. */
void process_close_others(int first, const int *keep, size_t count);

/* Unblocks all signals. Those in the mask, where bit 0 is signal 1, are ignored and no others. */
void process_reset_signals(unsigned long long ignored);

/* Keeps only these of capabilities 0 to 31, and keeps others out of this process's memory. */
int process_limit_capabilities(unsigned kept);

/* After a failed exec: says why, and exits with 127 or 126 as a shell would. */
_Noreturn void process_exit_unstarted(const char *program);

/* A wait status as a shell reports it. */
static inline int process_exit_code(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

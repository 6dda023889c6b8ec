/* Reads an execve or execveat call that seccomp is holding, out of its caller's memory. */
#pragma once

#include <linux/seccomp.h>
#include <stdint.h>
#include <sys/types.h>

/* Arguments past this many bytes are counted and not kept. */
#define EXEC_ARGV_BYTES (256 << 10)

#define EXEC_CALL_NONE ((struct exec_call){-1, -1})

/* Starts as that. Owns its texts and descriptors. */
struct exec_call {
    int memory, root; /* the caller's */
    pid_t thread, process, parent;
    uid_t uid;
    char *program; /* with links resolved, where that can be done from outside */
    char *directory;
    char **arguments; /* ends with NULL */
    size_t n_omitted;
    uint64_t environment; /* an address in the caller */
    size_t pointer_size;
};

/*
 * Gives the error that the call itself would have met if the program does not exist, as happens all
 * along a PATH, or if its arguments cannot be read. The caller must meet files as the account.
 */
int exec_read(const struct seccomp_notif *notice, struct exec_call *call);
void exec_clear(struct exec_call *call);

/* Calls `visit` with each NAME=VALUE that the new program is to get, until one gives an error. */
int exec_each_variable(const struct exec_call *call, int (*visit)(const char *entry, void *data),
                       void *data);

/*
 * Under `learn`: whether a file rule is about to refuse a held call. It only looks. The kernel
 * still decides, so a wrong answer here costs a record and nothing else.
 */
#pragma once

#include "agent/lib/file_calls.h"

#include <linux/seccomp.h>

/* The path is the caller's to free, and NULL if nothing is refused. The others are static. */
struct refused_file {
    char *path;
    const char *access; /* "read", "write", "create", "mkdir" or "remove" */
    const char *reason;
};

/* NULL for any other call, such as execve. */
const struct file_call *refused_find_call(const struct seccomp_notif *notice);

/* The caller meets files as the account. */
struct refused_file refused_examine(const struct file_call *call,
                                    const struct seccomp_notif *notice);

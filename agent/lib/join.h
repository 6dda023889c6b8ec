/*
 * Carries out a WIRE_JOIN answer: moves the calling process into a view, and restricts it for good.
 * Runs as root, in the PAM module's host and in the daemon. The header names the account.
 */
#pragma once

#include "agent/lib/message.h"

/* The answer's descriptors. */
enum join_fd {
    JOIN_BASE,     /* a pidfd of the base's first process */
    JOIN_VIEW,     /* a mount namespace */
    JOIN_FILTER,   /* a file that holds the seccomp program */
    JOIN_RECORDER, /* only with auditExec: the socket that takes the filter's listener */
    JOIN_FDS,
};

/* Only children enter the PID namespace. The working directory becomes "/". */
int join_namespaces(const struct wire_message *answer);

/* What cannot be done if join_restrict() gives -EBUSY: a process has one listener at most. */
#define JOIN_LISTENER_TAKEN "record programs under this container manager (set auditExec = false)"

/* Sets no_new_privs, the Landlock rules that the answer asks for, and the seccomp filter. */
int join_restrict(const struct wire_message *answer);

/* The same for a process that will step out to the host, whose root this is a descriptor of. */
int join_restrict_service(const struct wire_message *answer, int host_root);

/* Follows no symbolic link. */
int join_change_directory(const char *path, uid_t account);

/* An O_PATH descriptor of a path with no symbolic link in it, or a negative errno. */
int join_open(const char *path);

/* Whether Landlock can restrict connections to sockets by path, or else WIRE_NEW_FILES_PATH. */
bool join_has_landlock(bool for_sockets);

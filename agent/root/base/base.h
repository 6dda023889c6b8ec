/*
 * An account's base: the PID, network and IPC namespaces, and a mount namespace with the
 * sandbox's own folders. bwrap builds it, and it outlives the daemon. Runs as root.
 *
 * `state` is the account's root-only state folder, and stays the caller's. *error is one line that
 * the caller frees.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* In the state folder. The base's first process holds a lock on it. */
#define BASE_LOCK_FILE "frame"

/* Owns its descriptors. */
struct base {
    pid_t pid; /* of the first process */
    int pidfd; /* readable once the base is gone */
    int root;
    int mounts;
    int network;
    ino_t pid_namespace;
    bool host_proc; /* it has the host's /proc, not its own */
    uid_t uid;
    int64_t tmp_size; /* as last set, or 0 */
};

struct base_options {
    const char *bwrap;
    uid_t uid;
    gid_t gid;
    bool allow_host_proc;     /* if the kernel refuses a new /proc, as in some containers */
    bool in_user_namespace;   /* as its uid 0, which stands for `uid`; there is no daemon or PAM */
    const char *task_run_dir; /* takes the place of PADDOCK_RUN_DIR; NULL outside a task */
    void (*meanwhile)(void *data); /* optional; called while bwrap is at work */
    void *data;
};

/* Whether this is a program that only root can change. */
int base_check_bwrap(const char *path, char **error);

int base_build(int state, const struct base_options *options, struct base **base, char **error);

/*
 * Takes up a base that is still alive. Gives -ESRCH if there is none. One of another format is
 * ended instead, on record: its processes get SIGTERM, and ten seconds before SIGKILL.
 */
int base_adopt(int state, uid_t uid, struct base **base);

/* Bounds each of the folders that live in memory. Costs nothing if the size is the last one. */
int base_set_tmp_size(struct base *base, int64_t size);

bool base_is_alive(const struct base *base);

/* Puts on record that so many of an account's processes were ended. */
void base_record_kills(const char *account, int count, const char *reason);

/* Sends its processes SIGTERM, on record, and waits ten seconds at most for their end. */
void base_end_gently(const struct base *base, const char *reason);

/* Ends every process in it, and waits a few seconds for that. */
int base_kill(const struct base *base);

/* Leaves the base running. Accepts NULL. */
void base_freep(struct base **owner);

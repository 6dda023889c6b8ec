/*
 * An account's frame: the PID, network and IPC namespaces, and the mount namespace that views are
 * copied from. bwrap builds it, and it outlives the daemon. Runs as root.
 *
 * `state` is the account's root-only state folder, and stays the caller's. *error is one line that
 * the caller frees.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Inside a frame. */
#define FRAME_FILES_DIR "/run/sandbox"
#define FRAME_RUNTIME_DIR_FORMAT "/run/user/%u"

/* In the state folder. The frame's first process holds a lock on it. */
#define FRAME_LOCK_FILE "frame"

/* Owns its descriptors. */
struct frame {
    pid_t pid; /* of the first process */
    int pidfd; /* readable once the frame is gone */
    int root;
    int mounts;
    int network;
    ino_t pid_namespace;
    bool host_proc; /* it has the host's /proc, not its own */
    uid_t uid;
    int64_t tmp_size; /* as last set, or 0 */
};

/* A file for FRAME_FILES_DIR. */
struct frame_file {
    const char *name;
    const char *content;
};

struct frame_options {
    const char *bwrap;
    uid_t uid;
    gid_t gid;
    bool allow_host_proc;   /* if the kernel refuses a new /proc, as in some containers */
    bool in_user_namespace; /* as its uid 0, which stands for `uid`; there is no daemon or PAM */
    const struct frame_file *files; /* ends with an unnamed one */
};

/* Whether this is a program that only root can change. */
int frame_check_bwrap(const char *path, char **error);

int frame_build(int state, const struct frame_options *options, struct frame **frame, char **error);

/* Takes up a frame that is still alive. Gives -ESRCH if there is none. */
int frame_adopt(int state, uid_t uid, struct frame **frame);

/* Bounds each of the folders that live in memory. Costs nothing if the size is the last one. */
int frame_set_tmp_size(struct frame *frame, int64_t size);

bool frame_is_alive(const struct frame *frame);

/* Ends every process in it, and waits a few seconds for that. */
int frame_kill(const struct frame *frame);

/* Leaves the frame running. Accepts NULL. */
void frame_free(struct frame *frame);
void frame_freep(struct frame **frame);

/*
 * An account's views. A view is a copy of the base's mount namespace with the file rules of one
 * set of settings applied. Runs as root.
 *
 * The caller is single-threaded, lives in the host's namespaces with the account's supplementary
 * groups, and does not ignore SIGCHLD. Calls may block on the account's files, and may fork.
 * *error is one line that the caller frees.
 */
#pragma once

#include "managed/settings.h"

struct views;

/*
 * Gives the path, in the base's /run/sandbox, of the stand-in for a masked credential file, or
 * NULL to have the file hidden. The path must last as long as the views. `content` is NULL if the
 * account cannot read the file. Called in the host's namespaces, and again whenever the file may
 * have changed.
 */
typedef const char *views_mask_fn(void *userdata, const char *pattern, const char *path,
                                  const char *content);

/* Whether a process loses a path that it has open, for writing or not. */
typedef bool views_lost_fn(void *data, const char *path, bool writes);

/* Ends the processes of a view whose rules no longer hold for them: all, if `lost` is NULL. */
typedef void views_evict_fn(void *userdata, ino_t id, const char *reason, views_lost_fn *lost,
                            void *data);

/* Something that no rule can cover. The same may be told many times. */
typedef void views_finding_fn(void *userdata, const char *path, const char *reason);

struct views_options {
    struct settings_account account;
    /*
     * The base's mount namespace: the host's tree, read-only, under its own /dev, /proc, /run,
     * /tmp, /var/tmp and /dev/shm. It receives no later mount of the host's. Its
     * /run/sandbox/resolv.conf and /run/sandbox/hosts are for views to put over those in /etc.
     */
    int base;
    int state;           /* a root-only folder that lasts as long as the base */
    views_mask_fn *mask; /* optional */
    void *userdata;
    /*
     * For a user who sandboxes one command: the caller is uid 0 of a user namespace, and so is the
     * account. Workspaces under /tmp are the host's, and there is no private home. Reservations are
     * logged in `reservations`, a file open for reading and appending, which stays the caller's.
     */
    bool unprivileged;
    int reservations;
    const char *settings_file; /* one more protected path, or NULL; must outlive the views */
    views_evict_fn *evict;     /* optional */
    views_finding_fn *finding; /* optional */
};

/* What stays valid until the next call that takes the views. */
struct view {
    int namespace; /* owned by the views */
    ino_t id;      /* the namespace's inode number, as /proc/PID/ns/mnt gives it */
    /*
     * Where sockets may be reached, besides the base's own folders: writable roots and allowed
     * sockets, with no symbolic link in them. Ends with NULL. NULL itself means anywhere.
     */
    const char *const *socket_paths;
    bool hides_host_run; /* no bind mount shows the whole of the host's /run */
};

/* A mount namespace in which one of the account's processes lives. */
struct view_use {
    ino_t id;
    int namespace;  /* stays the caller's */
    bool old_rules; /* set by views_maintain(): the boundary has changed since it was built */
    const struct settings *settings; /* today's for its project, or NULL if that is unknown */
};

/* Copies the options and descriptors, and takes up what an earlier daemon left in the state. */
int views_new(const struct views_options *options, struct views **views, char **error);

/* Changes nothing on disk: running commands keep their views and reservations. */
void views_free(struct views *views);

/*
 * The view for a command that starts now, built or repaired if need be. A process in a view is
 * under the right restrictions as well: settings that differ in allowNestedUserNamespaces,
 * blockUnixSockets or the socket paths never share one.
 */
int views_get(struct views *views, struct settings *settings, struct view *view, char **error);

/* The same, but a view for one session, in which a terminal of the host's has its own name. */
int views_get_with_terminal(struct views *views, struct settings *settings, const char *terminal,
                            struct view *view, char **error);

/*
 * Keeps the rules holding in the views that are in use. To be called more than once a second while
 * the account has processes, and once after. `boundary` is the account's settings outside any
 * project, or NULL while they are invalid. A view that cannot be repaired is evicted. An id that
 * is not a view's, such as a nested sandbox's, is left alone until the boundary narrows.
 */
int views_maintain(struct views *views, struct settings *boundary, struct view_use *uses,
                   size_t n_uses, char **error);

/* Releases what the host has unmounted, and the views that are neither in use nor of any more use.
 */
int views_let_go(struct views *views, char **error);

/*
 * The descriptor is readable while a command waits at an automount point. Serving it reaches the
 * views that were in use at the last views_maintain().
 */
int views_automount_fd(const struct views *views);
int views_serve_automount(struct views *views, char **error);

/* The account has no process: removes reservations. */
void views_rest(struct views *views);

/* The same for a base that is gone, after a crash or a stop. */
void views_sweep(const struct settings_account *account);

/* The first workspace that exists, or NULL. The caller frees it. */
char *views_first_workspace(const struct settings_account *account, struct settings *settings);

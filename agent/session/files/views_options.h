/* What the maker of an account's views is told, and whom it asks and tells in turn. */
#pragma once

#include "agent/lib/identity.h"

/*
 * Gives the path, in the base's /run/sandbox, of the stand-in for a masked credential file, or
 * NULL to have the file hidden. The path must last as long as the views. `content` is NULL if the
 * account cannot read the file. Called again whenever the file may have changed.
 */
typedef const char *views_mask_fn(void *userdata, const char *pattern, const char *path,
                                  const char *content);
/* What it gives to have the command refused. */
#define VIEWS_MASK_REFUSED ""

/* Something that no rule can cover. The same may be told many times. */
typedef void views_finding_fn(void *userdata, const char *path, const char *reason);

/* What the options point to stays the caller's, and outlives the views. */
struct views_options {
    struct settings_account account;
    views_mask_fn *mask;       /* optional */
    views_finding_fn *finding; /* optional */
    void *userdata;
    int base_root;
    /*
     * For a user who sandboxes one command: the caller is uid 0 of a user namespace, and so is the
     * account. Workspaces under /tmp are the host's, and there is no private home.
     */
    bool unprivileged;
    const char *settings_file;               /* one more protected path, or NULL */
    bool has_landlock, can_forbid_new_files; /* as agent/lib/join.h has found */
};

/* A mount namespace in which one of the account's processes lives. */
struct view_use {
    ino_t id;       /* its inode number, as /proc/PID/ns/mnt gives it */
    bool old_rules; /* set by views_maintain(): the boundary has changed since it was built */
    const struct settings *settings; /* today's for its project, or NULL if that is unknown */
};

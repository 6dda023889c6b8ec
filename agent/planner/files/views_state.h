/* What the files views*.c share. Their callers have assumed the account's identity. */
#pragma once

#include "agent/planner/files/layout.h"
#include "agent/root/mounts/follow.h"
#include "agent/root/mounts/pipes.h"
#include "agent/root/mounts/sockets.h"

#include <sys/queue.h>

struct entry {
    TAILQ_ENTRY(entry) order;
    int namespace;
    ino_t id;
    struct plan *plan;
    struct settings *settings; /* the latest that asked for this plan, or NULL */
    struct list key;           /* of the layout that it was built for */
    struct list admitted;
    unsigned mounts_version;
    struct list lost; /* mounts that it still has, and the host has not */
    int terminal;     /* keeps a terminal's name alive, or -1 */

    struct layout *layout; /* the latest that was applied, or NULL */
    unsigned host_version; /* that the layout saw */
    bool offered;          /* new commands may have it */
    bool incomplete;       /* the layout is to be applied again */
    bool in_use;           /* at the last count */
    bool used;             /* since the count before */
    unsigned failures;     /* repairs in a row */
    unsigned narrowed_for; /* the boundary_version */
};

struct views {
    struct views_options options; /* with copies of the strings and of the state */
    struct stage stage;
    struct follower follower;
    struct sockets sockets;
    struct pipes pipes;
    bool landlock;
    struct walks *walks;
    struct list host_sockets;
    unsigned host_version;       /* changes with the host's mounts and sockets */
    TAILQ_HEAD(, entry) entries; /* the latest used comes first */
    struct settings *boundary_settings;
    struct plan *boundary;
    unsigned boundary_version;
};

/* views.c */
int views_repair(struct views *views, struct entry *entry, char **error);
/* Takes a view from the layout `before`, which stays the caller's, to its plan's. */
int views_repair_from(struct views *views, struct entry *entry, const struct layout *before,
                      char **error);
void views_drop_idle(struct views *views, bool superseded_too);

/* views_host.c: catch up with the host's mounts, and with its sockets too. */
int views_follow_mounts(struct views *views, char **error);
int views_follow_host(struct views *views, char **error);

/* Takes out of a view what the host has unmounted, as far as nothing uses it. */
void views_release_mounts(struct views *views, struct entry *entry);

/* views_narrow.c: has all processes of a view ended. */
void views_evict(struct views *views, ino_t id, const char *reason);

/* Takes from a view in use what today's settings no longer give, or else evicts. */
void views_narrow(struct views *views, struct entry *entry, const struct view_use *use);

/* Whether today's boundary takes anything from what `before` gave. */
bool views_boundary_narrows(const struct views *views, const struct plan *before);

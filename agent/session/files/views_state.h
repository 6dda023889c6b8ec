/* What views.c and views_narrow.c share. */
#pragma once

#include "agent/session/files/git_settings.h"
#include "agent/session/files/host_news.h"
#include "agent/session/files/layout.h"
#include "agent/session/files/tracked.h"
#include "agent/session/files/views.h"

#include <sys/queue.h>

struct entry {
    TAILQ_ENTRY(entry) order;
    ino_t id; /* 0 until it has been built */
    struct plan *plan;
    struct settings *settings; /* the latest that asked for this plan, or NULL */
    struct list key;           /* of the layout that it was built for */
    struct list admitted;
    unsigned mounts_version;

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
    struct views_options options;
    int host_root;
    bool hasty;    /* while views_mend() runs */
    uint64_t rest; /* before the next look at the events, in microseconds */
    struct walks *walks;
    struct host_news host;
    struct tracked tracked;
    struct git_settings git;
    struct list crossed; /* see crossed.h */
    unsigned ceiling_version;
    TAILQ_HEAD(, entry) entries; /* the latest used comes first */
    struct settings *boundary_settings;
    struct plan *boundary;
    unsigned boundary_version;
};

/* views.c: takes a view from the layout `before`, which stays the caller's and may be NULL, to its
 * plan's. */
int views_repair_from(struct views *views, struct entry *entry, const struct layout *before,
                      char **error);

/* views_narrow.c: takes from a view in use what today's settings no longer give, or else evicts. */
void views_narrow(struct views *views, struct entry *entry, const struct view_use *use);
/* Ends the processes that are in a folder which the view's layout closes, and `before`, if any, did
 * not. */
void views_evict_from_crowded(const struct entry *entry, const struct layout *before);
/* Whether today's boundary takes anything from what `before` gave. */
bool views_boundary_narrows(const struct views *views, const struct plan *before);

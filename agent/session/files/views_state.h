/* What views.c and views_narrow.c share. */
#pragma once

#include "agent/session/files/git_settings.h"
#include "agent/session/files/host_news.h"
#include "agent/session/files/layout.h"
#include "agent/session/files/tracked.h"
#include "agent/session/files/views_options.h"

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
    bool trusts_proxy;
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

/*
 * An account's live sandbox: its frame, views and network. *error is one line that the caller
 * frees. A call that takes the keeper does nothing if there is no sandbox, unless it says so.
 */
#pragma once

#include "agent/keeper/keeper.h"
#include "agent/sandbox/filter.h"
#include "agent/sandbox/frame.h"
#include "agent/views/list.h"
#include "agent/views/views.h"
#include "agent/wire/message.h"

/* More live projects than this are refused. */
#define SITE_TENANTS_MAX 256

/* A project, or the boundary, with a command that may still be running. */
struct tenant {
    ino_t view;
    char *project; /* NULL for none */
    bool scrub;
    struct settings *settings; /* the last valid ones */
};

/* A mount namespace that was in use at the last upkeep. */
struct sighting {
    ino_t view;
    uint64_t old_since; /* 0 while its rules are current */
    char digest[65];    /* the boundary's, when it was first seen */
};

/* Only site.c, mounts.c and upkeep.c change it. Owns everything that it points to. */
struct site {
    struct frame *frame;
    struct views *views;
    struct egress *egress;
    int filters[FILTER_VARIANTS];
    sd_event_source *end;
    sd_event_source *tick;
    sd_event_source *automounts, *host_mounts, *release; /* mounts.c */
    uint64_t busy_at;                                    /* when it last had a process */
    struct settings *boundary;                           /* the last valid one, or NULL */
    const struct settings *preparing; /* borrowed, while a view is made for them */
    struct tenant tenants[SITE_TENANTS_MAX];
    size_t n_tenants;
    struct sighting *sightings;
    size_t n_sightings;
    char *last_complaint;
    struct list findings; /* the paths that are on record */
    bool user_unread;     /* the user's file has been broken since this keeper started */
    bool cut_off;         /* from the network */
};

/* Takes up the sandbox that a predecessor left, or clears up after one that is gone. */
int site_adopt(struct keeper *keeper, char **error);

/* Sees to it that there is a frame that these settings accept. */
int site_require(struct keeper *keeper, const struct settings *settings, char **error);

/*
 * After site_require(): the view for a command that starts now, with the network rules applied.
 * `terminal` is one of the host's that must have its name there, or NULL.
 */
int site_prepare(struct keeper *keeper, struct settings *settings, bool scrub, const char *terminal,
                 struct view *view, char **error);

/*
 * Adds the descriptors and socket paths of a WIRE_JOIN. The secrets, or NULL, stay off record.
 * `host_mounts` is the mount namespace to which a PAM service will step out, or 0.
 */
int site_join(struct keeper *keeper, const struct settings *settings, const struct view *view,
              const char *session, const char *const *secrets, ino_t host_mounts,
              struct wire_message *answer, char **error);

/* Ends the sandbox and all that is in it. */
int site_stop(struct keeper *keeper);

/* Leaves it running, for a successor. */
void site_hand_over(struct keeper *keeper);

/* The account's home or groups have changed. */
void site_forget_account(struct keeper *keeper);

/* Opens the views and the network, if they are not open. */
int site_furnish(struct keeper *keeper, char **error);

/* mounts.c: serves automounts, and releases what the host unmounts, until the views are freed. */
int site_watch_mounts(struct keeper *keeper);
void site_free_views(struct site *site);

/* eviction.c: a views_evict_fn. */
void site_evict(void *keeper, ino_t view, const char *reason, views_lost_fn *lost, void *data);

/* upkeep.c: keeps the rules holding for running commands, for as long as there are any. */
void site_upkeep(struct keeper *keeper);

/* Notes that these settings are in use, applies the network rules, and starts the upkeep. */
int site_add_tenant(struct keeper *keeper, const struct tenant *tenant, char **error);

/* After a restart, the tenants are what the processes' working directories say. */
void site_find_tenants(struct keeper *keeper);

/* The boundary's settings, then the tenants'. The list has room for SITE_TENANTS_MAX + 1. */
size_t site_list_settings(const struct site *site, struct settings **list);

bool site_is_old_view(const struct site *site, ino_t view);

/*
 * An account's live sandbox: its base, views and network. *error is one line that the caller
 * frees. A call that takes the broker does nothing if there is no sandbox, unless it says so.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/lib/message.h"
#include "agent/planner/files/views.h"
#include "agent/root/base/base.h"
#include "agent/root/base/filter.h"
#include "agent/root/broker/broker.h"

/* More live projects than this are refused. */
#define SANDBOX_TENANTS_MAX 512

/* A project, or the boundary, with a command that may still be running. */
struct tenant {
    ino_t view;
    char *project; /* NULL for none */
    bool scrub;
    struct settings *settings; /* the last valid ones */
};

/* A mount namespace that was in use at the last reconcile. */
struct sighting {
    ino_t view;
    uint64_t old_since; /* 0 while its rules are current */
    char digest[65];    /* the boundary's, when it was first seen */
};

/* Only sandbox.c, mounts.c and reconcile.c change it. Owns everything that it points to. */
struct sandbox {
    struct base *base;
    struct views *views;
    struct egress *egress;
    int filters[FILTER_VARIANTS];
    sd_event_source *end;
    sd_event_source *tick;
    sd_event_source *automounts, *host_mounts, *release; /* mounts.c */
    uint64_t busy_at;                                    /* when it last had a process */
    struct settings *boundary;                           /* the last valid one, or NULL */
    const struct settings *preparing; /* borrowed, while a view is made for them */
    struct tenant tenants[SANDBOX_TENANTS_MAX];
    size_t n_tenants;
    struct sighting *sightings;
    size_t n_sightings;
    char *last_complaint;
    struct list findings; /* the paths that are on record */
    bool user_unread;     /* the user's file has been broken since this broker started */
    bool cut_off;         /* from the network */
};

/* Takes up the sandbox that a predecessor left, or clears up after one that is gone. */
int sandbox_adopt(struct broker *broker, char **error);

/* Sees to it that there is a base that these settings accept. */
int sandbox_require(struct broker *broker, const struct settings *settings, char **error);

/*
 * After sandbox_require(): the view for a command that starts now, with the network rules applied.
 * `terminal` is one of the host's that must have its name there, or NULL.
 */
int sandbox_prepare(struct broker *broker, struct settings *settings, bool scrub,
                    const char *terminal, struct view *view, char **error);

/*
 * Adds the descriptors and socket paths of a WIRE_JOIN. The secrets, or NULL, stay off record.
 * `host_mounts` is the mount namespace to which a PAM service will step out, or 0.
 */
int sandbox_join(struct broker *broker, const struct settings *settings, const struct view *view,
                 const char *session, const char *const *secrets, ino_t host_mounts,
                 struct wire_message *answer, char **error);

/* Ends the sandbox and all that is in it. */
int sandbox_stop(struct broker *broker);

/* Leaves it running, for a successor. */
void sandbox_hand_over(struct broker *broker);

/* The account's home or groups have changed. */
void sandbox_forget_account(struct broker *broker);

/* Opens the views and the network, if they are not open. */
int sandbox_furnish(struct broker *broker, char **error);

/* mounts.c: serves automounts, and releases what the host unmounts, until the views are freed. */
int sandbox_watch_mounts(struct broker *broker);
void sandbox_free_views(struct sandbox *sandbox);

/* eviction.c: a views_evict_fn. */
void sandbox_evict(void *broker, ino_t view, const char *reason, views_lost_fn *lost, void *data);

/* reconcile.c: keeps the rules holding for running commands, for as long as there are any. */
void sandbox_reconcile(struct broker *broker);

/* Notes that these settings are in use, applies the network rules, and starts the reconcile. */
int sandbox_add_tenant(struct broker *broker, const struct tenant *tenant, char **error);

/* After a restart, the tenants are what the processes' working directories say. */
void sandbox_find_tenants(struct broker *broker);

/* The boundary's settings, then the tenants'. The list has room for SANDBOX_TENANTS_MAX + 1. */
size_t sandbox_list_settings(const struct sandbox *sandbox, struct settings **list);

bool sandbox_is_old_view(const struct sandbox *sandbox, ino_t view);

/*
 * An account's live sandbox: its base, views and network. *error is one line that the caller
 * frees. A call that takes the broker does nothing if there is no sandbox, unless it says so.
 */
#pragma once

#include "agent/root/base/base.h"
#include "agent/root/broker/admission.h"
#include "agent/root/hold/file_marks.h"
#include "agent/root/network/control.h"

#define RECONCILE_INTERVAL (SECOND * 2 / 5)

/* Only sandbox.c, mounts.c and reconcile.c change it. Owns everything that it points to. */
struct sandbox {
    struct base *base;
    struct view_table *views; /* NULL until they are opened, which is after the network */
    struct egress *egress;
    struct ssh_keys *keys; /* NULL unless the policy has any; ssh_keys.c sets it */

    int diagnostics; /* attribution.c: a netlink socket inside, or -1 */
    struct file_marks marks;

    sd_event_source *end;
    sd_event_source *tick;
    sd_event_source *automounts, *changes, *host_mounts, *release; /* mounts.c */
    uint64_t busy_at;                                              /* when it last had a process */
    struct wire_message old_views; /* the planner's last word on which are under old rules */
    unsigned failures;             /* to get such a word, in a row */
    char *last_complaint;
};

/* Takes up the sandbox that a predecessor left, or clears up after one that is gone. */
int sandbox_adopt(struct broker *broker, char **error);
/* Sees to it that there is a base, with a /proc of its own unless the host's will do. */
int sandbox_require(struct broker *broker, bool allow_host_proc, char **error);
/* Opens the network and the views, if they are not open, and holds the network to the ceiling. */
int sandbox_open(struct broker *broker, char **error);
/* After sandbox_require(): that, and all else that a command needs besides its view. */
int sandbox_prepare(struct broker *broker, char **error);
/* Whether the planner can have a view now. */
bool sandbox_is_ready(const struct broker *broker);

/*
 * Adds the descriptors and socket paths of a WIRE_JOIN. The secrets, or NULL, stay off record.
 * `host_mounts` is the mount namespace to which a PAM service will step out, or 0.
 */
int sandbox_join(struct admission *admission, const char *const *secrets, ino_t host_mounts,
                 struct wire_message *answer);

/* Ends the sandbox and all that is in it. */
int sandbox_stop(struct broker *broker);
/* Leaves it running, for a successor. */
void sandbox_hand_over(struct broker *broker);

/* mounts.c: opens the views. Until they are closed, serves automounts and releases what the host
 * unmounts. */
int sandbox_open_views(struct broker *broker, int state, char **error);
/* Gives new views the ID map that the account's groups and the policy now ask for. */
int sandbox_map_views(struct broker *broker, char **error);
void sandbox_close_views(struct broker *broker);

/* eviction.c: ends the processes of a view; with a table, only those that hold what it takes. */
void sandbox_evict(struct broker *broker, ino_t view, const char *reason,
                   const struct operations *lost);

/* reconcile.c: keeps the rules holding for running commands, for as long as there are any. */
void sandbox_reconcile(struct broker *broker);
/* A command may be about to start. */
void sandbox_note_use(struct broker *broker);
bool sandbox_is_old_view(const struct sandbox *sandbox, ino_t view);

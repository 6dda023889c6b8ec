/*
 * The state that a broker's parts share; see run.h. A part never calls one above it. It notes what
 * it wants, and run.c sees to that in its next turn.
 */
#pragma once

#include "agent/lib/account.h"
#include "agent/lib/cleanup.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/rate.h"
#include "agent/root/base/base.h"
#include "agent/root/base/filter.h"
#include "agent/root/helper/policy_reader.h"
#include "agent/root/launch/launch.h"
#include "agent/root/loop.h"
#include "agent/root/mounts/id_map.h"
#include "agent/root/mounts/view_table.h"
#include "agent/root/network/control.h"

#include <sys/queue.h>
#include <sys/stat.h>
#include <systemd/sd-event.h>

/* Changes come in bursts, and one look serves for them all. */
#define SOON (SECOND * 2 / 5)

/* What upkeep.c has to do. The lowest comes first. */
enum want {
    WANT_RECONCILE = 1 << 0,
    WANT_AUTOMOUNT = 1 << 1,
    WANT_MEND = 1 << 2,
    WANT_LET_GO = 1 << 3,
};

/* The ceiling, from paddock-policy. While the files are at fault, the last valid one stays. */
struct managed {
    struct policy_reader reader;
    uint64_t read_at; /* when the latest reading began */
    struct wire_message terms, lists;
    char *fault;
    unsigned version; /* changes with any of those */
    unsigned flags;   /* a set of ceiling_flag */
    struct file_ceiling files;
};

/* The session process. Nothing that it says is trusted. */
struct jobs {
    struct helper helper;
    unsigned policy_known, sandbox_known, host_known; /* the versions that it has been told of */
    bool has_marks;
    enum plan_type type;        /* of the job that is under way or has just ended; or 0 */
    struct connection *asker;   /* whose that is; NULL for the upkeep's, or if it has gone */
    struct wire_message answer; /* once it has ended */
};

/* The account's limits, which paddock-limit has systemd set on the account's slice. */
struct limits {
    char applied[64];        /* POLICY_LIMITS as this broker last gave them to systemd, or empty */
    uint64_t verified_until; /* a command that starts later has them read back from the kernel */
    bool has_run;
    sd_event_source *helper; /* while it runs */
    int said;                /* its stderr */
    struct connection *asker;
    ino_t slice; /* whose count of kills was last read; systemd makes it anew for each use */
    uint64_t slice_kills;
    uint64_t n_kills; /* since this broker began */
};

/* Starts zeroed, with no group. Events wait in the two descriptors while a reader is replaced. */
struct file_marks {
    int group;      /* -1 while nothing is watched */
    int stream;     /* the recorder's end; only with a group */
    size_t version; /* of the writable paths and the host's mounts that the file reader knows */
    sd_event_source *recorder, *reader; /* wait for their ends */
    sd_event_source *retry;
    struct list failed; /* those that are on record as unwatched */
};

/* A mount namespace in use: a view, or a sandbox that is nested in one. */
struct presence {
    ino_t id;
    sd_event_source *process; /* one that is in it, unless a connection tells of its end */
};

/* An account's live sandbox. Owns everything that it points to. */
struct sandbox {
    struct base *base;
    sd_event_source *end;
    struct view_table *views; /* NULL until they are opened, which is after the network */
    struct egress *egress;
    struct ssh_keys *keys; /* NULL unless the policy has any */
    struct file_marks marks;

    /* mounts.c */
    sd_event_source *automounts, *host_mounts;
    struct automount_request automount; /* the one that is being served; or it has no path */
    sd_event_source *walker;            /* sets it off on the host */
    struct wire_message automounted;    /* the VIEWs that it has been brought into */

    /* survey.c: sorted by id */
    struct presence *present;
    size_t n_present;

    /* upkeep.c */
    bool is_awake;                 /* it has processes, or had a moment ago */
    uint64_t busy_at;              /* when it last had one */
    struct wire_message old_views; /* the session's last word on which are under old rules */
    unsigned failures;             /* to get such a word, in a row */
};

/* What a task's broker has besides; see agent/root/task/. */
struct task {
    const char *name;
    char *run_folder;
    int host, real_root; /* the host's own mount namespace, and its root */
    int files;           /* the layer's folder, or -1 until it is needed */
    sd_event_source *deadline;
    struct connection *applier;
    bool may_finish; /* what that one leaves half done */
};

struct broker {
    uid_t uid;
    int reserved;      /* the log of reservations; -1 for the account's */
    struct task *task; /* NULL in an account's own */
    sd_event_source *tasks_due;
    sd_event *event;
    sd_event_source *control; /* NULL once the daemon's first process has let go */
    sd_event_source *idle;
    int state;       /* the account's state folder; locked until the broker steps down, then -1 */
    bool has_tended; /* its tasks */
    uint64_t n_received;

    sd_event_source *turn, *later;
    unsigned wants, wants_later; /* sets of enum want */
    uint64_t wanted_at;          /* the latest WANT_RECONCILE */
    uint64_t reconciling_from, reconciled_from;
    bool awaits_policy; /* the reconcile that has begun does */
    char *last_complaint;
    sd_event_source *news; /* news.c, or NULL */

    /* identity.c */
    struct account *account;          /* NULL until a look-up has succeeded */
    struct settings_account identity; /* the account's, at an address that stays */
    struct gid_set groups;            /* the account's, and those that its callers have had */
    char *real_home;
    bool designated;
    uint64_t identified_at;
    struct stat name_files[2];

    LIST_HEAD(, connection) connections;
    TAILQ_HEAD(, connection) parked;
    size_t n_connections;
    void (*dispatch)(struct connection *connection); /* takes a request that has come */

    struct managed policy;
    struct jobs jobs;
    struct limits limits;
    struct sandbox *sandbox;      /* NULL while there is no sandbox */
    unsigned sandbox_version;     /* changes when its views are opened or closed */
    int filters[FILTER_VARIANTS]; /* descriptors, once they are compiled */
    struct launch_monitor spare_monitor;
    struct egress *retired_egress; /* until its connections have ended */

    /* flood.c */
    sd_event_source *flood_end;
    unsigned n_refusals;
    char flood_reason[128];

    struct approvals *approvals;
    sd_event_source *approvers; /* approvers.c: their socket, or NULL */
};

/* Monotonic, in microseconds. */
uint64_t broker_now(const struct broker *broker);

/* Prints a line for the daemon's own log. */
void broker_log(const struct broker *broker, const char *format, ...) PRINTF_LIKE(2);

/* Something has ended. Before any other event, run.c takes a turn. */
void broker_wake(struct broker *broker);

/* Asks for upkeep, within so many microseconds. */
void broker_want(struct broker *broker, unsigned wants, uint64_t delay);

/* Whether a helper has the one job that may be under way, or its end is yet to be taken. */
bool broker_is_occupied(const struct broker *broker);

/* Whether the account is released or frozen, so that what it has running gets no network. */
bool identity_is_cut_off(const struct broker *broker);

/* The account's name, or its uid while it has none. Valid until the next call. */
const char *identity_name(const struct broker *broker);

/* Whether the session process can have a view now. */
bool sandbox_is_ready(const struct broker *broker);

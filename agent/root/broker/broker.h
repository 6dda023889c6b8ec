/* The state that a broker's parts share. See run.h. */
#pragma once

#include "agent/lib/account.h"
#include "agent/lib/cleanup.h"
#include "agent/lib/rate.h"
#include "agent/root/base/filter.h"
#include "agent/root/broker/helper.h"
#include "agent/root/broker/limits.h"
#include "agent/root/broker/policy.h"
#include "agent/root/launch/launch.h"
#include "agent/root/mounts/id_map.h"

#include <sys/queue.h>
#include <sys/stat.h>
#include <systemd/sd-event.h>

struct broker {
    uid_t uid;
    sd_event *event;
    sd_event_source *control; /* NULL once the daemon's first process has let go */
    sd_event_source *idle;
    int state; /* the account's state folder; locked until the broker steps down, then -1 */
    uint64_t n_received;

    /* identity.c */
    struct account *account;          /* NULL until a look-up has succeeded */
    struct settings_account identity; /* the account's, at an address that stays */
    struct gid_set groups;            /* the account's, and those that its callers have had */
    char *real_home;
    bool designated;
    uint64_t identified_at;
    struct stat name_files[2];

    LIST_HEAD(, connection) connections;
    size_t n_connections;

    struct managed policy;
    struct helper planner, resolver;
    struct limits limits;

    struct sandbox *sandbox;      /* NULL while there is no sandbox */
    unsigned sandbox_version;     /* changes when its views are opened or closed */
    int filters[FILTER_VARIANTS]; /* descriptors, once they are compiled */
    struct launch_monitor spare_monitor;
    bool egress_lingers;
    /* flood.c */
    sd_event_source *flood_end;
    unsigned n_refusals;
    char flood_reason[128];

    struct approvals *approvals;
    sd_event_source *approvers; /* approvers.c: their socket, or NULL */
};

/* Monotonic, in microseconds. */
uint64_t broker_now(const struct broker *broker);

/* Makes or moves a timer that fires once. */
int broker_set_timer(struct broker *broker, sd_event_source **timer, uint64_t delay,
                     sd_event_time_handler_t handler, void *data);

/* Prints a line for the daemon's own log. */
void broker_log(const struct broker *broker, const char *format, ...) PRINTF_LIKE(2);

/* For when something has ended: the broker may now be idle, or free to go. */
void broker_review(struct broker *broker);

/* Brings the account and its designation up to date. */
int identity_refresh(struct broker *broker, char **error);

/* Whether the account is released or frozen, so that what it has running gets no network. */
bool identity_is_cut_off(const struct broker *broker);

/* The account's name, or its uid while it has none. Valid until the next call. */
const char *identity_name(const struct broker *broker);

/*
 * owner.c: after identity_refresh(). Ends the sandbox and the approvals if they were another
 * account's, which had this uid before.
 */
int owner_check(struct broker *broker, char **error);

/* The same, once the event that is being handled is over. */
void owner_check_soon(struct broker *broker);

void identity_free(struct broker *broker);

/* flood.c: for refusals that cost the caller nothing. Past a few each second, one record counts
 * them. */
void flood_record_refusal(struct broker *broker, const char *reason);
/* Writes what is still owed. */
void flood_end(struct broker *broker);

/* The state that a keeper's parts share. See run.h. */
#pragma once

#include "agent/base/account.h"
#include "agent/base/cleanup.h"
#include "agent/launch/launch.h"
#include "managed/cache.h"

#include <sys/queue.h>
#include <sys/stat.h>
#include <systemd/sd-event.h>

#define SECOND 1000000ULL

struct keeper {
    uid_t uid;
    sd_event *event;
    sd_event_source *control; /* NULL once the daemon's first process has let go */
    sd_event_source *idle;
    int state; /* the account's state folder; locked until the keeper steps down, then -1 */
    uint64_t n_received;

    /* identity.c */
    struct account *account; /* NULL until a look-up has succeeded */
    struct settings_cache *cache;
    char *real_home;
    bool designated;
    uint64_t identified_at;
    struct stat name_files[2];

    LIST_HEAD(, connection) connections;
    size_t n_connections;

    struct site *site; /* NULL while there is no sandbox */
    struct launch_monitor spare_monitor;
    bool egress_lingers;
    struct ledger *ledger;
    struct approvals *approvals;
};

/* Monotonic, in microseconds. */
uint64_t keeper_now(const struct keeper *keeper);

/* Makes or moves a timer that fires once. */
int keeper_set_timer(struct keeper *keeper, sd_event_source **timer, uint64_t delay,
                     sd_event_time_handler_t handler, void *data);

/* Prints a line for the daemon's own log. */
void keeper_log(const struct keeper *keeper, const char *format, ...) PRINTF_LIKE(2);

/* For when something has ended: the keeper may now be idle, or free to go. */
void keeper_review(struct keeper *keeper);

/* Brings the account, its settings cache and its designation up to date. */
int identity_refresh(struct keeper *keeper, char **error);

/* The account's name, or its uid while it has none. Valid until the next call. */
const char *identity_name(const struct keeper *keeper);

/*
 * owner.c: after identity_refresh(). Ends the sandbox and the approvals if they were another
 * account's, which had this uid before.
 */
int owner_check(struct keeper *keeper, char **error);

/* The same, once the event that is being handled is over. */
void owner_check_soon(struct keeper *keeper);

void identity_free(struct keeper *keeper);

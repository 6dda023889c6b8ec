/* What control.c, publish.c and store.c share. */
#pragma once

#include "agent/lib/list.h"
#include "agent/root/network/hosts.h"
#include "agent/root/network/listeners.h"
#include "agent/root/network/records.h"
#include "agent/root/network/worker.h"

struct egress {
    sd_event *event;
    char *account;
    int state_fd, names_fd;
    int rules_fd;   /* -1 while the network is closed */
    char *document; /* the planner's rules, without their last brace; holds secrets */
    char *ceiling;
    char digest[65];
    bool transparent;

    struct listeners listeners;
    LIST_HEAD(, published) published;
    struct records *records;
    struct worker_process worker;
    uint32_t n_allowed, n_answered; /* of this worker's CHANNEL_ALLOWED packets */
    sd_event_source *demand;        /* on while a worker may be started */
    sd_event_source *packets;       /* while there is a worker */
    sd_event_source *pause; /* ends the wait after a crash; once retired, looks for new rules */

    /* Has the worker, which is started if need be, take an order. */
    void (*order)(struct egress *egress, const struct channel_packet *packet, int fd);

    struct hosts approvals;
    sd_event_source *expiry;
    struct egress_hooks hooks;

    int files_fd;
    uid_t uid;
    struct list stand_ins; /* their names */

    bool retired;
    void (*done)(void *userdata);
    void *done_userdata;
};

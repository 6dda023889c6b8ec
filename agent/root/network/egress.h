/* What control.c and masking.c share. */
#pragma once

#include "agent/planner/masking/trust.h"
#include "agent/root/network/approvals.h"
#include "agent/root/network/control.h"
#include "agent/root/network/listeners.h"
#include "agent/root/network/records.h"
#include "agent/root/network/worker.h"

struct egress {
    char *account;
    int state_fd, names_fd;
    int rules_fd; /* -1 while the network is closed */
    json_t *document;
    struct settings **settings;
    size_t n_settings;
    bool transparent;

    struct listeners listeners;
    struct records *records;
    struct worker_process worker;
    uint32_t n_allowed, n_answered; /* of this worker's CHANNEL_ALLOWED packets */
    sd_event_source *demand;        /* on while a worker may be started */
    sd_event_source *packets;       /* while there is a worker */
    sd_event_source *pause; /* ends the wait after a crash; once retired, looks for new rules */

    struct approvals approvals;
    sd_event_source *expiry;
    egress_ask_fn *ask;
    void *ask_userdata;

    json_t *secrets; /* see secrets.h */
    struct trust trust;
    bool trust_is_current;

    bool retired;
    void (*done)(void *userdata);
    void *done_userdata;
};

/* Hands the rules as they are now to the worker; or else closes the network. */
int egress_publish(struct egress *egress);

/* Sets up the CA and the trust files if the rules mask anything. */
int masking_prepare(struct egress *egress, char **error);

/* A new list of the secrets that the rules still cover, for the worker. */
json_t *masking_describe(const struct egress *egress);

/* The connections that are open: who made each, and its `egress-close` record. */
#pragma once

#include "agent/root/network/tally.h"

#include <stdbool.h>
#include <systemd/sd-id128.h>

/* The process behind a connection. It owns its texts, each of which may be NULL. */
struct flow_client {
    char *session, *process, *program;
};

/* A connection that has been allowed and is open, or the one that a report is about. */
struct flow {
    struct flow *next;
    uint32_t serial;
    uint64_t opened;
    struct tally *destination;    /* a CHANNEL_CLOSED packet; NULL until it has been allowed */
    char id[SD_ID128_STRING_MAX]; /* empty while it has no record of its own */
    struct flow_client client;
};

struct flows {
    const char *account;
    /* Gives the tally for a connection that has no record of its own, or NULL. */
    struct tally *(*count_later)(void *data, const struct channel_packet *packet);
    void *data;

    struct flow *open; /* latest first */
    size_t count;
    struct flow *reported; /* what the next report is about, or NULL */
};

/* Takes a CHANNEL_CLIENT or CHANNEL_CLOSED packet. */
void flows_follow(struct flows *flows, const struct channel_packet *packet);
/* The reported connection, which gets its id now; or an empty one. */
const struct flow *flows_identify(struct flows *flows);
/* NULL if it is not open. */
const struct flow *flows_find(const struct flows *flows, uint32_t serial);

/* For when the worker has ended. */
void flows_close_all(struct flows *flows);

/* `flow` is NULL for a tally of several. Only a worker that has died leaves the bytes unknown. */
int flows_write_close(const struct flows *flows, const struct tally *sum, const struct flow *flow,
                      bool is_known);

/* The hosts that wait for approval, and those that have it for a time. */
#pragma once

#include "agent/root/network/flows.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* `waiting` maps a host to its request's id, and `approved` to {id, until}. */
struct hosts {
    json_t *waiting;
    json_t *approved;
};

void hosts_done(struct hosts *hosts);

/* The id of the request that waits for this host, or NULL. */
const char *hosts_waiting(const struct hosts *hosts, const char *host);
bool hosts_have_room(const struct hosts *hosts);
void hosts_wait(struct hosts *hosts, const char *host, const char *id);

/* Ends the host's request. It is approved until that time, which may have passed. */
void hosts_settle(struct hosts *hosts, const char *host, const char *id, uint64_t until);

/* Forgets what has run out. Gives a new list of rules, and how long until the next one runs out. */
json_t *hosts_describe(struct hosts *hosts, uint64_t now, uint64_t *next);

/*
 * Asks for approval of an unlisted host, when strictAllowlist is false. Gives the request's id,
 * which is copied at once, or NULL if it cannot be queued. Each request must later get one
 * egress_answer(), from outside this call. A host is asked about once, however many connections
 * wait for it. The client is the first one's.
 */
typedef const char *egress_ask_fn(const char *host, uint16_t port, const struct flow_client *client,
                                  void *userdata);

/*
 * The same for a CHANNEL_ASK_REQUEST or CHANNEL_ASK_PUSH packet, and egress_answer_request().
 * Leaves *id as it is if an earlier yes covers it.
 */
typedef int egress_ask_request_fn(const struct channel_packet *packet, const char **id,
                                  void *userdata);

/* Without `ask` an unlisted host is denied. Without the inspector, records name no program. */
struct egress_hooks {
    egress_ask_fn *ask;
    egress_ask_request_fn *ask_request;
    int (*open_finder)(void *data); /* a connection to the inspector, or a negative errno */
    void *data;
};

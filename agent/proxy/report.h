/* Tells the root side. Waits if its queue is full, so that nothing happens off the record. */
#pragma once

#include "agent/lib/channel.h"
#include "managed/network_rules.h"

struct report_subject {
    const char *route;
    const char *host;
    uint16_t port;
    const struct in6_addr *address; /* dialled or refused; may be NULL */
    uint32_t serial;                /* of its connection, or 0 */
    const char *ends;               /* and of that one's socket inside */
};

void report_close(uint32_t serial, uint64_t bytes_in, uint64_t bytes_out);

void report_decision(const struct report_subject *subject, const struct rules_decision *decision);

/* How many of the reports so far will be answered. It wraps. */
uint32_t report_count_allowed(void);

/* CHANNEL_ASK, or CHANNEL_INJECTED with the credential's name. */
void report_event(enum channel_type type, const struct report_subject *subject, const char *name);

/* These two complete a packet that has its type and its own texts, and send it. */
void report_request(const struct report_subject *subject, const struct rules_decision *decision,
                    const struct channel_packet *packet);
void report_question(const struct report_subject *subject, struct channel_packet *packet);

/* Asks for a CHANNEL_OWN_SOCKET. */
void report_need_of_socket(uint32_t serial, int family);

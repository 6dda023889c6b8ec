/* Tells the root side. Waits if its queue is full, so that nothing happens off the record. */
#pragma once

#include "agent/lib/channel.h"
#include "managed/network_rules.h"

struct report_subject {
    const char *route;
    const char *host;
    uint16_t port;
    const struct in6_addr *address; /* dialled or refused; may be NULL */
};

void report_decision(const struct report_subject *subject, const struct rules_decision *decision);

/* How many of the decisions so far allowed something. It wraps. */
uint32_t report_count_allowed(void);

/* CHANNEL_ASK, or CHANNEL_INJECTED with the credential's name. */
void report_event(enum channel_type type, const struct report_subject *subject, const char *name);

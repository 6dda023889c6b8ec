/* The `request` and `push` records. */
#pragma once

#include "agent/root/network/flows.h"

/* Takes a tally of CHANNEL_REQUEST or CHANNEL_PUSH packets. `flow` and `policy` may be NULL. */
int requests_write(const char *account, const char *policy, const struct tally *sum,
                   const struct flow *flow);

/* What such a packet was about, for a message. The caller frees it. */
char *requests_describe(const struct channel_packet *packet);

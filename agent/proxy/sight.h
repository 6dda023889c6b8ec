/* Whether a connection has to be read, and what may pass on it unread. */
#pragma once

#include "agent/proxy/connection.h"

/* Besides the rules_sight flags: it shares its address with a host that has SIGHT_RULED. */
#define SIGHT_NEIGHBOUR (1U << 8)

unsigned sight_of(const struct connection *connection);

/*
 * The verdict on relaying `unread` on this connection, with no look at it. A denial may mean only
 * that it must be read. `server_name` counts too.
 */
struct rules_decision sight_decide(const struct connection *connection, enum unread unread);

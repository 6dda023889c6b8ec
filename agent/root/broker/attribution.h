/* Who is behind a request or a connection. What needs a look at the account's processes, the
 * recorder answers. */
#pragma once

#include "agent/root/broker/connection.h"
#include "agent/root/network/flows.h"

/* Whether root's own `paddock` has started the caller. */
bool connection_is_from_doctor(const struct connection *connection);

/* Tells the recorder the id of a command whose shell is inside, and learns its session if that is
 * unknown. */
void attribution_note_command(struct connection *connection);

/* For egress_set_finder(), with the broker. */
flows_find_fn attribution_find_client;

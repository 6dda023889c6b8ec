/* The verdict on a connection's destination: when it is asked for, and when the rules change. */
#pragma once

#include "agent/proxy/connection.h"

/* Decides about `host` and `port`. If the server's end is open, it must lead there. */
enum step connection_request(struct connection *connection);

/* Ends the connections that the rules now deny, and lets those go on that they now allow. */
void connections_recheck(struct worker *worker);

/* Takes a CHANNEL_PENDING, CHANNEL_REFUSE or CHANNEL_VERDICT packet. */
void connections_hear(struct worker *worker, const struct channel_packet *packet);

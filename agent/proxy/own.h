/* What means this machine stays inside, also when a client asks the proxy for it. */
#pragma once

#include "agent/proxy/connection.h"

/* By a name below localhost (RFC 6761), the machine's name, or a loopback address. */
bool own_is_meant(const struct domain_host *host);

/* Connects to the sandbox's loopback, and goes on with the front's `connected` step. */
enum step own_start(struct connection *connection);

/* Takes a CHANNEL_OWN_SOCKET's descriptor, which may be -1. */
void own_take_socket(struct worker *worker, const struct channel_header *order, int fd);

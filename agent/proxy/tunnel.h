/* Relays bytes both ways until both ends are done. */
#pragma once

#include "agent/proxy/connection.h"

/* What one splice() moves at most, and so what a stalled direction can hold. */
#define TUNNEL_CHUNK (128 << 10)

/* The server may speak at once. The client's first bytes wait until a TLS hello has been checked.
 */
enum step tunnel_start(struct connection *connection);

/* With no such check. */
enum step tunnel_relay(struct connection *connection);

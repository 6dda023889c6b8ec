/* Looks at a tunnel's first bytes, and then relays it or reads its requests. */
#pragma once

#include "agent/proxy/relay.h"

/* The server may speak at once. The client's first bytes wait until a TLS hello has been checked.
 */
enum step tunnel_start(struct connection *connection);

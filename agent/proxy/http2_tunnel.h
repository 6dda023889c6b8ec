/* HTTP/2 in a terminated tunnel: moves the relay's bytes, and gives each stream its gate and mask.
 */
#pragma once

#include "agent/proxy/connection.h"

/* Both ends have agreed on HTTP/2; or only the client has, and `refusal` is what it is told. */
enum step http2_tunnel_start(struct connection *connection, const char *refusal);

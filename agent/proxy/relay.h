/* Relays bytes both ways until both ends are done. */
#pragma once

#include "agent/proxy/connection.h"

/* What one splice() moves at most, and so what a stalled direction can hold. */
#define TUNNEL_CHUNK (128 << 10)

enum step relay_step(struct connection *connection);

/* One direction of that. Gives true if anything changed. */
bool relay_pump(struct worker *worker, struct stream *from, struct stream *to);

/* Whether nothing more will go that way. */
bool relay_is_drained(const struct stream *from, const struct stream *to);

/*
 * Opens the server's end of an allowed connection. A name is resolved once, and each address is
 * checked just before it is dialled. The outcome is recorded, however it ends.
 */
#pragma once

#include "agent/proxy/connection.h"

/* Goes on with the front's `connected` step, or refuses. */
enum step dial_start(struct connection *connection);

/* The HTTP proxy: CONNECT, and plain requests, each of which is decided by itself. */
#pragma once

#include "agent/proxy/connection.h"

extern const struct front http_front;

/* Reads requests from the client. */
enum step http_start(struct connection *connection);

/* The same within a tunnel, whose destination they all go to. */
enum step http_start_inside(struct connection *connection);

/* Accepts NULL. */
void http_free(struct http *http);

/* The HTTP proxy: CONNECT, and plain requests, each of which is decided by itself. */
#pragma once

#include "agent/proxy/connection.h"

extern const struct front http_front;

enum step http_proxy_start(struct connection *connection);

/* For plain requests whose destination is known, and which the next proxy takes with no tunnel. */
enum step http_proxy_start_redirected(struct connection *connection);

/* Reads HTTP/1 requests from the client, one after the other. */
#pragma once

#include "agent/proxy/connection.h"

/* `route` takes over once a request's head has been read. */
enum step http_start(struct connection *connection, step_fn *route);

/* The same within a tunnel, whose destination they all go to. `send` runs once that is connected.
 */
enum step http_start_inside(struct connection *connection, step_fn *send);

/* For a front. */
void http_refuse(struct connection *connection, enum refusal refusal, const char *text);

/* Accepts NULL. */
void http_free(struct http *http);

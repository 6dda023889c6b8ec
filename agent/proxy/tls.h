/* Terminates TLS on a tunnel to a host that gets a secret, so that its requests can be read. */
#pragma once

#include "agent/proxy/connection.h"

/* Answers the hello that waits in the client's queue, and goes on to read requests. */
enum step tls_accept(struct connection *connection);

/* Secures the server's end, unless it is, and sends the request once the server is verified. */
enum step tls_connect(struct connection *connection);

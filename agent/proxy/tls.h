/* Terminates TLS on a tunnel to a host that gets a secret or has rules, so that its requests can be
 * read. */
#pragma once

#include "agent/proxy/connection.h"

/*
 * Answers the hello that waits in the client's queue, and goes on to read requests. If it offers
 * HTTP/2, the server's end is secured first, and the client gets what the server chose.
 */
enum step tls_accept(struct connection *connection);

/* For HTTP/1: secures the server's end, unless it is, and sends the request once that is verified.
 */
enum step tls_connect(struct connection *connection);

/*
 * Reports the clients that have given up their handshakes by now. Any other denial is reported
 * before its client is told, but these clients wait for no answer, and may have ended already.
 */
void tls_catch_up(struct worker *worker);

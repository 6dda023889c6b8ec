/* The sandbox's resolver. It answers from the rules alone, and never passes a query on. */
#pragma once

#include "agent/proxy/connection.h"

/* Answers one query from the socket. Gives false if none was waiting. */
bool stub_serve(struct worker *worker, int fd);

/* Answers the queries on a TCP connection (RFC 7766), in their order. */
enum step stub_serve_stream(struct connection *connection);

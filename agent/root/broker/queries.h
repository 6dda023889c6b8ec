/* The paddock command's requests. */
#pragma once

#include "agent/root/broker/connection.h"

/* Each leaves the connection answered, waiting or closed. */
void queries_show(struct connection *connection);
void queries_why(struct connection *connection);
void queries_status(struct connection *connection);
void queries_stop(struct connection *connection);

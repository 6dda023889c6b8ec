/* The PAM module's requests. A session lasts until its connection closes. */
#pragma once

#include "agent/root/broker/connection.h"

/* Leaves the connection answered, waiting or closed. */
void session_handle(struct connection *connection);

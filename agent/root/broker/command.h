/* The shell's requests: decides whether, where and how a command runs, and records it. */
#pragma once

#include "agent/root/broker/connection.h"

/* Each leaves the connection answered, waiting or closed. */
void command_handle(struct connection *connection);
void command_handle_call(struct connection *connection);

/* An account's tasks, as its own broker sees them. Each has a broker of its own while it is in use.
 */
#pragma once

#include "agent/root/broker/connection.h"

/* Each leaves the connection answered, waiting or closed. */
void tasks_list(struct connection *connection);
void tasks_pass(struct connection *connection);

/* Starts the brokers that are missed, and drops the tasks that tasks.keep has done with. */
void tasks_tend(struct broker *broker, const struct list *names);

/* Ends their sandboxes. Gives whether there was one. */
bool tasks_stop(const struct broker *broker);

/* What callers outside a task ask of its broker. */
#pragma once

#include "agent/root/broker/connection.h"

/* Each leaves the connection answered, waiting or closed. */
void task_prepare(struct connection *connection);
void task_open(struct connection *connection);
void task_end(struct connection *connection);

/* For a broker that starts: takes up the task's timeout, and an apply that was cut off. */
void task_resume(struct broker *broker);

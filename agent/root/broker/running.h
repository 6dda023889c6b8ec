/* A command that has been allowed, from its `command` record to its `exit` record. */
#pragma once

#include "agent/root/broker/connection.h"
#include "agent/root/launch/launch.h"

/* Gives the connection the session of its nearest ancestor that has one. */
void running_find_session(struct connection *connection);

/* `unconfined` is the reason for that, or NULL. `argv` is what an excluded command runs. */
int running_record_start(struct connection *connection, const char *unconfined, const char *argv);

/* Sends the answer, which it takes, and waits for the shell to report the end. */
void running_here(struct connection *connection, struct wire_message *answer);

/* Fills in what the connection knows, and starts a monitor. A NULL environment is a failure. */
void running_for_you(struct connection *connection, struct launch *launch, bool inside);

/* A task starts with a command, and ends with its last process. For a task's broker. */
#pragma once

#include "agent/root/broker/connection.h"

/* Whether it can take a command now. *error is one line that the caller frees. */
int task_admit(struct broker *broker, char **error);

/* Writes a `task` record. `caller` and `count` may be NULL. */
int task_record(const struct broker *broker, const struct connection *caller, const char *action,
                const char *count);

/* Both record it if that is news. The second gives whether the task runs. */
void task_note_start(const struct connection *caller);
bool task_look(struct broker *broker, const struct connection *caller);

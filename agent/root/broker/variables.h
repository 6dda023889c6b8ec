/* The environment of a command or a session, as UNSET and VARIABLE fields of an answer. */
#pragma once

#include "agent/root/broker/connection.h"

/* Whether an entry, NAME=VALUE, is of a variable that the managed policy removes. */
bool variables_is_denied(const struct broker *broker, const char *entry);

/* What the verdict asks for and the ceiling allows, and what the ceiling insists on. */
void variables_add_planned(struct wire_message *rules, const struct connection *connection,
                           unsigned flags, bool is_confined, const char *const *caller);

/* The whole environment of an excluded command. `caller` gives only the terminal's type. */
void variables_add_fresh(struct wire_message *rules, const struct account *account,
                         const char *const *caller);

/* Adds, as TEXT, the shell commands that apply the answer's environment rules to an at job. */
void variables_add_job_prefix(struct wire_message *answer);

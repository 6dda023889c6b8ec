/* The environment of a command that is excluded from the sandbox, as fields of an answer. */
#pragma once

#include "agent/lib/account.h"
#include "agent/planner/environment.h"

/* The whole environment of an excluded command. `caller` gives only the terminal's type. */
void variables_add_fresh(struct wire_message *rules, const struct account *account,
                         const char *const *caller);

/* Adds, as TEXT, the shell commands that apply the answer's environment rules to an at job. */
void variables_add_job_prefix(struct wire_message *answer);

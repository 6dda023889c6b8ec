/* What Bash() deny and ask rules need besides a match: who else knows them, and what to show. */
#pragma once

#include "agent/session/planner.h"

/* Stores the patterns of all settings in use, so that the recorder can hold a matching program. */
int program_rules_store(struct sandbox_plan *sandbox, char **error);

/*
 * The command in an agent's wrapper or a shell's -c, which the caller frees. NULL if there is none,
 * or if an ask rule is about another part of the text: an approver must then read it all.
 */
char *program_rules_inner(const struct settings *settings, const char *text);

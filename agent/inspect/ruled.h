/* Which programs a Bash() rule may be about, by the patterns that the planner stores in the
 * sandbox. */
#pragma once

#include "agent/inspect/exec_arguments.h"
#include "agent/lib/list.h"

/* If a pattern matches the call, adds its words: under the name that it gives, or else its file's.
 */
void ruled_find(const struct exec_call *call, struct list *words);

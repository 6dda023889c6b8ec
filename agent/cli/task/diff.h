/* paddock task diff. */
#pragma once

#include "agent/cli/cli.h"
#include "agent/cli/task/changes.h"

/* Gives the exit status. */
int diff_print(const struct cli_call *call, const char *task, const struct changes *changes);

/* paddock task list. */
#pragma once

#include "agent/cli/cli.h"
#include "agent/lib/account.h"

/* For root, a NULL account means all. Gives the exit status. */
int list_tasks(const struct cli_call *call, const struct account *account);

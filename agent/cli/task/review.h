/* paddock task diff, apply and finish, once they run as the account in its ordinary sandbox. */
#pragma once

#include "agent/cli/cli.h"

/* Each gives the exit status. The last only completes or undoes an apply that was cut off. */
int review_diff(const struct cli_call *call, const char *task, const char *home);
int review_apply(const struct cli_call *call, const char *task, const char *home);
int review_finish(const struct cli_call *call, const char *task, const char *home);

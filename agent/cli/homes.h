/* Other people's homes, which the read-only tree shows as their modes allow. */
#pragma once

#include "agent/cli/cli.h"
#include "agent/lib/account.h"

/* Appends a text that names those which the account could list under the policy, if any. */
void homes_warn_of_readable(const struct cli_call *call, const struct account *account,
                            json_t *warnings);

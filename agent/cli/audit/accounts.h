/* A mistyped --account would find no record, which looks like innocence. */
#pragma once

#include "agent/cli/cli.h"

/* Gives an exit status. An account is known if it is designated here, or has a record. */
int audit_check_accounts(const struct cli_call *call);

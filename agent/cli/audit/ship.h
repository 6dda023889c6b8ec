/* paddock audit --cursor-file: prints the records that no earlier call with that file has. */
#pragma once

#include "agent/cli/cli.h"
#include "agent/lib/reader/reader.h"

/* Gives the exit status. */
int audit_ship(const struct cli_call *call, const struct reader_query *filter);

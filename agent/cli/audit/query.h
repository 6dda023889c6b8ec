/* Checks the options of `paddock audit`, and turns its filters into a reader's query. */
#pragma once

#include "agent/cli/cli.h"
#include "agent/lib/reader/reader.h"

/* Gives an exit status, having said what is wrong. The query points into the call. */
int audit_query(const struct cli_call *call, struct reader_query *query);

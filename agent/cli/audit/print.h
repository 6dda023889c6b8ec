/* One record of a list, on stdout in the form that was asked for. */
#pragma once

#include "agent/cli/cli.h"

/* Gives -EIO once stdout has failed. */
int audit_print(const struct cli_call *call, json_t *record, bool first);

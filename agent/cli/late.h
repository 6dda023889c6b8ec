/*
 * Only `run` and `doctor` need OpenSSL and libmount, which take as long to load as all the rest.
 * So these two verbs are in a module.
 */
#pragma once

#include "agent/cli/cli.h"

int cli_run_late(const struct cli_call *call);
int cli_doctor_late(const struct cli_call *call);

/* What /proc says of an account's processes, for `paddock evidence`. */
#pragma once

#include "agent/cli/incident/processes.h"

/* Each prints a JSON document on stdout, and gives an exit status. They need only read. */
int survey_processes(const struct processes *processes);
int survey_sockets(const struct processes *processes);

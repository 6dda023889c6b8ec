/* What accounts have tried, from the record, with repeats counted together. */
#pragma once

#include "agent/cli/cli.h"

/*
 * A new array for the call's --since, --until and --directory, and for one account or, with NULL,
 * all. Says what is wrong, and gives an exit status. Each entry has these members:
 *
 *   account, action   "connect", "request", "push", "read", "write" or "run"
 *   target            HOST:PORT, or HOST for a look-up; METHOD URL; URL REF; a path; a command
 *   verdict           "allow", "deny" or "unconfined"; "refused" for a host that an approver denied
 *   deletes           true for a push that does
 *   count, time       of the latest, in seconds
 *   key, rule, source, address, route, access, reason, program, status   where the latest record
 * has them
 */
int attempts_read(const struct cli_call *call, const char *account, json_t **attempts);

/* `check --replay`: what in the record a policy would have decided differently. */
#pragma once

#include "agent/cli/cli.h"
#include "managed/policy.h"

/*
 * Sets *report to {examined, differences[]}, where each of those has account, action, target, was,
 * now, reason, count and time. Says what is wrong, and gives an exit status.
 */
int replay_run(const struct cli_call *call, const struct policy *policy, json_t **report);
void replay_print(const json_t *report);

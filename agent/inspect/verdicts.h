/*
 * Held calls that a Bash() rule may be about. The broker judges each. The connection of one that it
 * allows stays open while the process lives, so that an approval covers what that starts.
 */
#pragma once

#include "agent/inspect/exec_report.h"

/* Answers a call that the broker has allowed. */
typedef void verdicts_allow_fn(const char *account, const struct exec_report *call);

/* Takes the message, into which the report points. If the broker cannot be asked, the call fails.
 */
void verdicts_ask(uid_t account, struct wire_message *message, const struct exec_report *call);

/* Deals with the broker's answers until the inspector has something to report. */
void verdicts_await(int inspector, verdicts_allow_fn *allow, const char *account);

/*
 * Held calls that a Bash() rule may be about. The broker judges each. The connection of one that it
 * allows stays open while the process lives, so that an approval covers what that starts.
 */
#pragma once

#include "agent/inspect/records.h"
#include "agent/lib/list.h"

/* Answers the call when the broker has, and fails it if that cannot be asked. Takes the report. */
void verdicts_ask(int listener, uint64_t id, struct exec_report *report, const struct list *words);

/* Which mount namespaces of a sandbox have processes, and when that may have changed. */
#pragma once

#include "agent/root/broker/broker.h"

/* Brings the sandbox's list of them up to date, and marks the views that are in use. */
int survey_take(struct broker *broker);

/* Asks for a reconcile once one of them may have lost its last process. False if it cannot. */
bool survey_await_ends(struct broker *broker);

void survey_clear(struct sandbox *sandbox);

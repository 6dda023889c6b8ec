/* What keeps the rules holding for running commands. Each part is wanted by an event. */
#pragma once

#include "agent/root/broker/broker.h"

/* Does what is wanted, until that needs a helper or the broker is occupied. */
void upkeep_start(struct broker *broker);

/* Takes the end of a job that no connection waits for. Gives whether it was the upkeep's. */
bool upkeep_finish(struct broker *broker);

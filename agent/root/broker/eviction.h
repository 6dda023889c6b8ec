/* Ends the processes for which the file rules cannot be kept, and says so on record. */
#pragma once

#include "agent/root/broker/broker.h"

/* Those of a view; with a table, only those that hold what it takes. */
void sandbox_evict(struct broker *broker, ino_t view, const char *reason,
                   const struct operations *lost);

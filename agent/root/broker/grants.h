/* Standing approvals on disk. */
#pragma once

#include "agent/root/broker/broker.h"

/* Grants outlast the daemon, in a file of root's. If it cannot be written, none does. */
void grants_save(const struct broker *broker);
/* Adds those that were saved for this very account, with no timer yet. */
void grants_load(struct broker *broker);

/* Approvals as lists of texts: for the disk, and for a task's broker to pass on. */
#pragma once

#include "agent/root/broker/approval.h"

void approval_write(const struct approval *approval, struct list *items);
/* Adds it to the broker's. `items` ends with NULL, and may go on past this one. */
struct approval *approval_read(struct broker *broker, const char *const *items);

/* Grants outlast the daemon, in a file of root's. If it cannot be written, none does. */
void grants_save(const struct broker *broker);
/* Adds those that were saved for this very account, with no timer yet. */
void grants_load(struct broker *broker);

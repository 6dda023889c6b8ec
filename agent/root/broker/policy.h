/* What the broker knows of the managed policy: the ceiling on all that its helpers ask for. */
#pragma once

#include "agent/root/broker/broker.h"

/*
 * Sees to it that the policy is as its files were at that time, or later. Gives its fault, if it
 * has one, or -EINPROGRESS until a later turn.
 */
int policy_require(struct broker *broker, uint64_t since, char **error);

/*
 * A new task's broker takes over what the account's has read, if that fits into a socket's buffer.
 * The first gives a descriptor for the second, which the caller closes.
 */
int policy_lend(const struct broker *broker);
void policy_borrow(struct broker *broker, int loan);

/* The account is another, or the broker is done. */
void policy_forget(struct broker *broker);

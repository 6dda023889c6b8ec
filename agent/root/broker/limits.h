/* The account's limits, which paddock-limit has systemd set on the account's slice. */
#pragma once

#include "agent/root/broker/connection.h"

/* Brings the slice up to the policy. It is tried once, and the next command says what went wrong.
 */
void limits_follow(struct broker *broker);

/*
 * Does that and moves the caller into the slice, since what a process starts is in its control
 * group. Gives -EINPROGRESS until a later turn. *error is one line that the caller frees.
 */
int limits_enforce(struct connection *caller, char **error);

/* Records the kills for memory that are new. Gives how many there have been. */
uint64_t limits_count_kills(struct broker *broker);

/* Puts a request, or one ref of a push, to an approver. */
#pragma once

#include "agent/proxy/gate_state.h"

/*
 * `command` is NULL for the request itself. Gives
 * -EINPROGRESS until it is answered, and then makes the decision an allow or a denial.
 */
int gate_await_approval(struct gate *gate, const struct push_command *command,
                        struct rules_decision *decision);

/* Gives whether the packet has ended this gate's wait. */
bool gate_hear(struct gate *gate, const struct channel_packet *packet);

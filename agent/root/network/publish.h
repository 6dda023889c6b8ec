/* publishPorts: root makes both ends of each connection, and the worker records it and carries it.
 */
#pragma once

#include "agent/lib/message.h"
#include "agent/root/network/egress.h"

/*
 * Makes the published ports those that the policy's terms list. One that cannot be
 * had is logged once, and tried again at the next call.
 */
void egress_publish_ports(struct egress *egress, const struct wire_message *terms);

/* Whether each of them has been had. */
bool egress_has_published(const struct egress *egress);

/* Stops listening, and leaves open connections alone. */
void publish_close(struct egress *egress);

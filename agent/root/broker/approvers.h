/* Those who answer an account's requests without root, and the program that tells them of one. */
#pragma once

#include "agent/root/broker/broker.h"

#include <jansson.h>

/* Opens their socket, unless it is open. If that fails, root can still answer. */
void approvers_listen(struct broker *broker);
void approvers_close(struct broker *broker);

/* Starts onApproval, if the policy has one, and does not wait for it. Takes the request. */
void approvers_tell(struct broker *broker, json_t *request);

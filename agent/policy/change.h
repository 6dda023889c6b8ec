/* What a policy-loaded record says besides the digest. */
#pragma once

#include "agent/lib/message.h"
#include "managed/policy.h"

/* Adds POLICY_CHANGES, POLICY_PERSON and POLICY_TO_KEEP, as far as they are known. */
void change_describe(const struct policy *policy, struct wire_message *terms);

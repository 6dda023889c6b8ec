/*
 * Rules that the policy's text alone shows to do nothing. Finding them compares rules in pairs, so
 * it is left to `check` and `doctor`, and is no part of loading a policy. Pure.
 */
#pragma once

#include "managed/policy.h"

/* A new array: policy_warnings(), and a text for each such rule.  */
json_t *futile_warnings(const struct policy *policy);

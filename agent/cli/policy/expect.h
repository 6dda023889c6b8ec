/* The tests of a policy that is valid as text: each profile, and each `expect` entry. */
#pragma once

#include "managed/policy.h"

/* Appends a text, "FILE:LINE: what", for each that fails. Gives how many questions were asked. */
size_t expect_check(const struct policy *policy, json_t *faults);

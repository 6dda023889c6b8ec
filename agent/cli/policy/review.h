/* What `check` and `apply` say of a policy. */
#pragma once

#include "managed/policy.h"

/*
 * A new object with valid, errors, warnings, expectations (how many were tested), and the changes
 * from `installed`, which may be NULL.
 */
json_t *review_policy(const struct policy *policy, const struct policy *installed);

/* Adds an error, which it takes over. */
void review_add_error(json_t *review, char *text);
bool review_is_valid(const json_t *review);

/* On stderr. */
void review_print_faults(const json_t *review);
void review_print_changes(const json_t *review);

/*
 * Rules that the policy's text alone shows to do nothing. Finding them compares rules in pairs, so
 * it is left to `check` and `doctor`, and is no part of loading a policy. Pure.
 */
#pragma once

#include "managed/policy.h"
#include "managed/rules.h"

/* A new array: policy_warnings(), and a text for each such rule.  */
json_t *futile_warnings(const struct policy *policy);

/* The rest is shared by futile*.c. The rules of one profile, or of none, are judged together. */
struct futile {
    const struct rules *rules;
    const json_t *profile;
    json_t *warnings;
};

/* Whether the rule holds for every account that the judged ones hold for, or perhaps for one. */
bool futile_always_meets(const struct futile *futile, const struct rule *rule);
bool futile_may_meet(const struct futile *futile, const struct rule *rule);

/* Takes the advice over. A rule that has a warning already gets no other. */
void futile_warn(struct futile *futile, const struct rule *rule, char *advice);

void futile_judge_files(struct futile *futile);
void futile_judge_network(struct futile *futile);

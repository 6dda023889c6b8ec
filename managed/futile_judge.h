/* What the searches for futile rules share. */
#pragma once

#include "managed/policy.h"
#include "managed/rules.h"

/* The rules of one profile, or of none, are judged together. */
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

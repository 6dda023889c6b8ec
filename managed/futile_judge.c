#include "managed/futile_judge.h"

#include "agent/lib/text.h"

bool futile_always_meets(const struct futile *futile, const struct rule *rule)
{
    return rule->value && (!rule->profile || rule->profile == futile->profile);
}

bool futile_may_meet(const struct futile *futile, const struct rule *rule)
{
    const json_t *ours = futile->profile, *theirs = rule->profile, *a, *b;
    size_t i, j;

    if (!ours || !theirs || json_array_size(json_object_get(ours, "groups")) > 0 ||
        json_array_size(json_object_get(theirs, "groups")) > 0)
        return rule->value != NULL;
    json_array_foreach (json_object_get(ours, "accounts"), i, a)
        json_array_foreach (json_object_get(theirs, "accounts"), j, b)
            if (json_equal(a, b))
                return rule->value != NULL;
    return false;
}

void futile_warn(struct futile *futile, const struct rule *rule, char *advice)
{
    CLEANUP(freep) char *owned = advice, *label = rule_label(rule);
    CLEANUP(freep)
    char *start = text_format("%s:%u: %s ", json_string_value(rule->source), rule->line, label);
    CLEANUP(freep) char *text = text_format("%s%s", start, owned);
    const json_t *warning;
    size_t i;

    json_array_foreach (futile->warnings, i, warning)
        if (starts_with(json_string_value(warning), start))
            return;
    json_array_append_new(futile->warnings, node_text(text));
}

#include "managed/futile.h"

#include "agent/lib/text.h"
#include "managed/shipped.h"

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

/* Text that is pasted from a page may have one where a space is shown. */
static void judge_spaces(struct futile *futile, const struct rule *rule)
{
    const char *text = json_string_value(rule->value);

    if (text && key_is_list(rule->key) && strstr(text, "\xc2\xa0"))
        futile_warn(futile, rule,
                    copy_text("has a no-break space, which matches no plain one; type it again"));
}

/* A drop-in's or a profile's empty list reads as if it took back what the policy has allowed. */
static void judge_empty(struct futile *futile, const struct rule *rule)
{
    const struct rules *rules = futile->rules;

    if (rule->value || key_table[rule->key].widens != WIDENS_IF_SET)
        return;
    for (const struct rule *other = rules->items; other < rules->items + rules->count; other++)
        if (other->key == rule->key && other->value && !other->profile &&
            (rule->profile || (other < rule && !shipped_is_cache(other)))) {
            futile_warn(futile, rule,
                        text_format("is empty, which takes nothing from %s:%u, since lists add up; "
                                    "remove the entries there, or deny them",
                                    json_string_value(other->source), other->line));
            return;
        }
}

json_t *futile_warnings(const struct policy *policy)
{
    const struct rules *rules = policy_rules(policy);
    struct futile futile = {rules, NULL, json_deep_copy(policy_warnings(policy))};

    futile_judge_files(&futile);
    futile_judge_network(&futile);
    for (size_t i = 0; i < rules->count; i++) {
        judge_spaces(&futile, &rules->items[i]);
        judge_empty(&futile, &rules->items[i]);
        if (!rules->items[i].profile || rules->items[i].profile == futile.profile)
            continue;
        futile.profile = rules->items[i].profile;
        futile_judge_files(&futile);
        futile_judge_network(&futile);
    }
    return futile.warnings;
}

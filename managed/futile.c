#include "managed/futile.h"

#include "agent/lib/text.h"
#include "managed/futile_files.h"
#include "managed/futile_network.h"
#include "managed/shipped.h"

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

#include "agent/cli/policy/expect.h"

#include "agent/cli/ask.h"
#include "agent/cli/policy/trial.h"
#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "managed/rules.h"

#define NOBODY "nobody"

static void add_fault(json_t *faults, const struct rule *rule, char *what)
{
    CLEANUP(freep) char *owned = what;
    CLEANUP(freep)
    char *text = text_format("%s:%u: %s", json_string_value(rule->source), rule->line, owned);

    json_array_append_new(faults, node_text(text));
}

static void list_texts(const json_t *array, struct list *texts)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        list_add(texts, json_string_value(json_array_get(array, i)));
}

static void try_member(const struct policy *policy, const struct rule *rule, const char *name,
                       const char *group, json_t *faults)
{
    CLEANUP(trial_freep) struct trial *trial = NULL;
    CLEANUP(freep) char *error = NULL;

    if (trial_new(policy, name, "/home/" NOBODY, (const char *[]){group, NULL}, &trial, &error) < 0)
        add_fault(faults, rule,
                  text_format("the settings of \"%s\" cannot be made: %s", group ? group : name,
                              error ? error : "out of memory"));
}

/* Some faults show only once a profile has been merged with the rest. */
static void try_profile(const struct policy *policy, const struct rule *first, json_t *faults)
{
    const json_t *member;
    size_t i;

    json_array_foreach (json_object_get(first->profile, "accounts"), i, member)
        try_member(policy, first, json_string_value(member), NULL, faults);
    json_array_foreach (json_object_get(first->profile, "groups"), i, member)
        try_member(policy, first, NOBODY, json_string_value(member), faults);
}

static void ask(const struct trial *trial, const struct rule *rule, const char *question,
                bool expected, json_t *faults)
{
    CLEANUP(freep) char *action = must(strndup(question, strcspn(question, " "))), *error = NULL;
    json_auto_t *verdict = NULL;
    CLEANUP(freep) char *by = NULL;

    if (trial_ask(trial, action, question + strlen(action) + 1, &verdict, &error) < 0) {
        add_fault(faults, rule, text_format("cannot ask \"%s\": %s", question, error));
        return;
    }
    if (json_is_true(json_object_get(verdict, "allowed")) == expected)
        return;
    if (member_text(verdict, "rule"))
        by = text_format(", by \"%s\" at %s:%lld", member_text(verdict, "rule"),
                         cli_text(verdict, "source"),
                         json_integer_value(json_object_get(verdict, "line")));
    add_fault(faults, rule,
              text_format("expected to %s %s \"%s\", but it is %s: %s%s",
                          expected ? "allow" : "deny", trial->account.name, question,
                          expected ? "denied" : "allowed", cli_text(verdict, "reason"),
                          by ? by : ""));
}

static size_t try_expectation(const struct policy *policy, const struct rule *rule, json_t *faults)
{
    const json_t *allow = json_object_get(rule->value, "allow");
    const json_t *deny = json_object_get(rule->value, "deny"), *question;
    CLEANUP(trial_freep) struct trial *trial = NULL;
    CLEANUP(list_clear) struct list groups = {0};
    CLEANUP(freep) char *error = NULL;
    size_t i, count = json_array_size(allow) + json_array_size(deny);

    list_texts(json_object_get(rule->value, "groups"), &groups);
    if (count == 0)
        add_fault(faults, rule, copy_text("the entry of expect tests nothing; add allow or deny"));
    if (trial_new(policy, member_text(rule->value, "account"), member_text(rule->value, "home"),
                  (const char *const *)groups.items, &trial, &error) < 0) {
        add_fault(faults, rule, take_ptr(&error));
        return count;
    }
    json_array_foreach (allow, i, question)
        ask(trial, rule, json_string_value(question), true, faults);
    json_array_foreach (deny, i, question)
        ask(trial, rule, json_string_value(question), false, faults);
    return count;
}

size_t expect_check(const struct policy *policy, json_t *faults)
{
    const struct rules *rules = policy_rules(policy);
    size_t count = 0;

    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];

        if (i == 0)
            try_member(policy, rule, NOBODY, NULL, faults);
        if (rule->profile && (i == 0 || rule->profile != rules->items[i - 1].profile))
            try_profile(policy, rule, faults);
        if (rule->key == KEY_EXPECT && rule->value)
            count += try_expectation(policy, rule, faults);
    }
    return count;
}

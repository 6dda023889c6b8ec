#include "agent/cli/policy/review.h"

#include "agent/cli/cli.h"
#include "agent/cli/policy/expect.h"
#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "managed/changes.h"
#include "managed/futile.h"

json_t *review_policy(const struct policy *policy, const struct policy *installed)
{
    json_t *errors = json_deep_copy(policy_faults(policy));
    bool is_read = json_array_size(errors) == 0;
    size_t count = is_read ? expect_check(policy, errors) : 0;

    return must(json_pack(
        "{sb so so sI so}", "valid", json_array_size(errors) == 0, "errors", errors, "warnings",
        futile_warnings(policy), "expectations", (json_int_t)count, "changes",
        is_read && installed ? changes_between(policy_rules(installed), policy_rules(policy))
                             : json_array()));
}

void review_add_error(json_t *review, char *text)
{
    json_array_append_new(json_object_get(review, "errors"), node_text(text));
    json_object_set_new(review, "valid", json_false());
    free(text);
}

bool review_is_valid(const json_t *review)
{
    return json_is_true(json_object_get(review, "valid"));
}

void review_print_faults(const json_t *review)
{
    size_t index;
    json_t *text;

    json_array_foreach (json_object_get(review, "errors"), index, text)
        cli_fail("%s", json_string_value(text));
    json_array_foreach (json_object_get(review, "warnings"), index, text)
        cli_fail("warning: %s", json_string_value(text));
}

static void print_value(const char *sign, const json_t *change, const json_t *value)
{
    const char *profile = member_text(change, "profile");
    CLEANUP(freep) char *dumped = json_dumps(value, JSON_ENCODE_ANY);
    CLEANUP(freep)
    char *line = text_format("%s%s%s%s %s", profile ? "[" : "", profile ? profile : "",
                             profile ? "] " : "", member_text(change, "key"), dumped ? dumped : "");
    CLEANUP(freep) char *shown = line ? text_escape(line) : NULL;

    printf("  %s %s\n", sign, shown ? shown : "");
}

void review_print_changes(const json_t *review)
{
    size_t index, i;
    json_t *change, *value;

    json_array_foreach (json_object_get(review, "changes"), index, change) {
        json_array_foreach (json_object_get(change, "removed"), i, value)
            print_value("-", change, value);
        json_array_foreach (json_object_get(change, "added"), i, value)
            print_value("+", change, value);
    }
}

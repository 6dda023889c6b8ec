/* The part that the fuzzers of the two settings readers share. */
#pragma once

#include "agent/lib/text.h"
#include "managed/advice.h"
#include "managed/changes.h"
#include "managed/merge.h"
#include "managed/settings.h"
#include "tests/fuzz/fuzz.h"

/* NULL if the tree is not valid in that scope. */
static inline struct settings *fuzz_merge(const struct node *root, enum rules_dialect dialect)
{
    static const struct settings_account account = {"agent", 1000, 1000, "/home/agent"};
    CLEANUP(rules_clear) struct rules rules = {0};
    CLEANUP(freep) char *error = NULL;
    struct merge_input input = {&account, .project_root = "/srv/app"};
    struct settings *settings = NULL;
    json_auto_t *warnings = json_array();

    REQUIRE(rules_read(&rules, root, dialect) == 0);
    for (size_t i = 0; i < rules.count; i++)
        REQUIRE(!rules.items[i].value || rule_is_sound(&rules.items[i]));
    if (dialect != RULES_UNTRUSTED) {
        json_auto_t *changes = changes_between(&rules, &rules);

        REQUIRE(changes && json_array_size(changes) == 0);
        REQUIRE(advice_collect(&rules, warnings) == 0);
    }
    if (json_array_size(rules.faults) > 0)
        return NULL;
    input.layers[dialect == RULES_UNTRUSTED ? SCOPE_PROJECT : SCOPE_MANAGED].rules = &rules;
    REQUIRE(settings_new(&input, &settings, &error) != -ENOMEM);
    return settings;
}

/* A JSON settings file, as a drop-in and as a project's. */
#include "managed/value.h"
#include "tests/fuzz/merged.h"

static void require_nothing_widens(const struct settings *settings)
{
    for (enum key key = 0; key < KEY_COUNT; key++) {
        struct settings_list list = settings_list(settings, key);

        for (size_t i = 0; i < list.count; i++)
            REQUIRE(list.entries[i].scope == SCOPE_DEFAULT ||
                    (key_table[key].access != ACCESS_MANAGED &&
                     (!value_widens(key, list.entries[i].json))));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *text = fuzz_text(data, size), *error = NULL;
    CLEANUP(node_freep) struct node *root = NULL;
    int r = node_read_json(text, "file", &root, &error);

    if (r < 0) {
        REQUIRE(r != -ENOMEM && starts_with(error, "file:"));
        return 0;
    }
    settings_unref(fuzz_merge(root, RULES_MANAGED_JSON));

    CLEANUP(settings_unrefp) struct settings *settings = fuzz_merge(root, RULES_UNTRUSTED);
    if (settings)
        require_nothing_widens(settings);
    return 0;
}

/* A libconfig file, a NUL, and the text of every file that it includes. */
#include "tests/fuzz/merged.h"

static int include(void *context, const char *path, char **text, char **error)
{
    *text = strdup(context);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *text = fuzz_text(data, size), *error = NULL;
    size_t used = strlen(text) + (strlen(text) < size);
    CLEANUP(freep) char *included = fuzz_text(data + used, size - used);
    CLEANUP(node_freep) struct node *root = NULL;
    int r = node_read_conf(text, "file", &(struct node_includer){"/etc", include, included}, &root,
                           &error);

    REQUIRE(r == 0 || (r == -EINVAL && error));
    if (r == 0)
        settings_unref(fuzz_merge(root, RULES_CONF));
    return 0;
}

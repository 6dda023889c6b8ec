/* A repository's config file. */
#include "managed/gitconfig.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *text = fuzz_text(data, size);
    struct gitconfig config = {.rest = text};

    for (size_t count = 0; gitconfig_next(&config); count++)
        REQUIRE(count < size && strlen(config.section) + strlen(config.key) <= size &&
                strlen(config.value) <= size + strlen("true"));
    return 0;
}

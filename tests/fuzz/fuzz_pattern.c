/* A path pattern, a newline, and a path. */
#include "managed/pattern.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *written = fuzz_text(data, size);
    const char *path = fuzz_cut(written);
    json_auto_t *patterns = json_array();

    if (pattern_problem(written))
        return 0;
    REQUIRE(pattern_resolve(written, "/home/agent", "/srv/*", patterns) == 0);
    REQUIRE(json_array_size(patterns) >= 1 && json_array_size(patterns) <= 32);
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *pattern = json_string_value(json_array_get(patterns, i));
        const char *last = strrchr(pattern, '/');

        REQUIRE(pattern[0] == '/' && !strstr(pattern, "//") && !strstr(pattern, "/./") &&
                !strstr(pattern, "/../"));
        REQUIRE(!streq(last, "/..") && !streq(last, "/.") && !streq(last, "/**"));
        REQUIRE(!pattern_matches_above(pattern, "/"));
        pattern_matches(pattern, path);
    }
    return 0;
}

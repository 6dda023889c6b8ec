#include "managed/pattern.h"
#include "tests/unit/managed/fixture.h"

static void test_resolving(void)
{
    static const char *const cases[][2] = {
        {"/a//b/./c/", "['/a/b/c']"},
        {"//a", "['/a']"},
        {"~", "['/h']"},
        {"~/a/**", "['/h/a']"},
        {".", "['/r']"},
        {"../a", "['/a']"},
        {"../../..", "['/']"},
        {"/**", "['/']"},
        {"**/**/a/**/**", "['/r/**/a']"},
        {"{a,b}/{c,}d", "['/r/a/cd','/r/a/d','/r/b/cd','/r/b/d']"},
        {"{a}", "['/r/{a}']"},
        {"\\{a,b}", "['/r/\\\\{a,b}']"},
        {"routes/$id.tsx", "['/r/routes/$id.tsx']"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *patterns = json_array();

        EXPECT(!pattern_problem(cases[i][0]) &&
                   pattern_resolve(cases[i][0], "/h", "/r", patterns) == 0 &&
                   streq(fixture_dump(patterns), fixture_quotes(cases[i][1])),
               "%s gave %s", cases[i][0], fixture_dump(patterns));
    }
}

static void test_problems(void)
{
    static const char *const cases[] = {
        "",     " /a",    "/a ", "$HOME/a",   "a/${x}",  "$(pwd)",
        "~bob", "*/../a", "a\\", "{a,{b,c}}", "{~/a,b}", "{a,b,c,d}{a,b,c}{a,b,c}",
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT(pattern_problem(cases[i]), "%s", cases[i]);
}

static void test_matching(void)
{
    static const struct {
        const char *pattern, *path;
        bool itself, above;
    } cases[] = {
        {"/a", "/a", true, false},          {"/a", "/a/b", false, true},
        {"/a", "/ab", false, false},        {"/", "/a", false, true},
        {"/*", "/.a", true, false},         {"/a/*", "/a", false, false},
        {"/**/b", "/b", true, false},       {"/**/b", "/a/b/c/b", true, true},
        {"/**/b/c", "/b/b/c", true, false}, {"/a\\*", "/ab", false, false},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT(pattern_matches(cases[i].pattern, cases[i].path) == cases[i].itself &&
                   pattern_matches_above(cases[i].pattern, cases[i].path) == cases[i].above,
               "%s on %s", cases[i].pattern, cases[i].path);
}

static void test_a_quoted_path_resolves_to_itself(void)
{
    static const char path[] = "/a[1]/*?\\/{x,y}";
    CLEANUP(freep) char *quoted = pattern_quote(path);
    json_auto_t *patterns = json_array();

    CU_ASSERT_EQUAL(pattern_resolve(quoted, "/h", "/r", patterns), 0);
    CU_ASSERT_EQUAL_FATAL(json_array_size(patterns), 1);
    CU_ASSERT(pattern_matches(json_string_value(json_array_get(patterns, 0)), path));
}

CU_TestInfo unit_tests[] = {
    {"resolving", test_resolving},
    {"problems", test_problems},
    {"matching", test_matching},
    {"a quoted path resolves to itself", test_a_quoted_path_resolves_to_itself},
    CU_TEST_INFO_NULL,
};

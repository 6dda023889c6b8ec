#include "agent/lib/text.h"
#include "managed/gitconfig.h"
#include "tests/unit/unit.h"

static char *flatten(const char *text)
{
    CLEANUP(freep) char *copy = strdup(text);
    struct gitconfig config = {.rest = copy};
    char *flat = strdup("");

    while (gitconfig_next(&config)) {
        CLEANUP(freep) char *before = flat;

        flat = text_format("%s%s.%s=%s|", before, config.section, config.key, config.value);
    }
    return flat;
}

static void test_reads_what_git_reads(void)
{
    static const char *const cases[][2] = {
        {"[core]\n\thooksPath = a b \n", "core.hookspath=a b|"},
        {"\xef\xbb\xbf[CORE]\r\nhooksPath=a\r\nbare\r\n", "core.hookspath=a|core.bare=true|"},
        {"[core]hooksPath=a;b", "core.hookspath=a|"},
        {"[a]\n# b = c\n; d\ne = \" f#\\\"\" # g\n", "a.e= f#\"|"},
        {"[a]\nb = c\\\nd\\\r\ne\nf =\ng=\\t\\\\", "a.b=cde|a.f=|a.g=\t\\|"},
        {"[includeIf \"gitdir:a]\\\"b\"]\npath = c\n[d.e]f=g", "includeif.path=c|d.f=g|"},
        {"key = before any section", ""},
        {"[", ""},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(freep) char *flat = flatten(cases[i][0]);

        CU_ASSERT_STRING_EQUAL(flat, cases[i][1]);
    }
}

/* The sanitizer build is what makes this one sharp. */
static void test_any_text_stays_within_its_buffer(void)
{
    static const char alphabet[] = "[]\"\\=#; \r\nab";
    unsigned seed = 1, entries = 0;

    for (int round = 0; round < 20000; round++) {
        size_t length = rand_r(&seed) % 24;
        CLEANUP(freep) char *text = calloc(1, length + 1);
        struct gitconfig config = {.rest = text};

        for (size_t i = 0; i < length; i++)
            text[i] = alphabet[rand_r(&seed) % (sizeof(alphabet) - 1)];
        for (; gitconfig_next(&config); entries++)
            CU_ASSERT(config.key >= text && config.rest <= text + length && *config.key);
    }
    CU_ASSERT(entries > 100);
}

CU_TestInfo unit_tests[] = {
    {"reads what git reads", test_reads_what_git_reads},
    {"any text stays within its buffer", test_any_text_stays_within_its_buffer},
    CU_TEST_INFO_NULL,
};

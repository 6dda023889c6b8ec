#include "agent/lib/text.h"
#include "tests/unit/unit.h"

static void escapes_what_a_terminal_would_obey(void)
{
    static const char *const cases[][2] = {
        {"plain \xc3\xa9 \xf0\x9f\x90\x8e", "plain \xc3\xa9 \xf0\x9f\x90\x8e"},
        {"a\nb\tc", "a\\nb\\tc"},
        {"\x1b[2J\x7f", "\\u001b[2J\\u007f"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\xc0\xaf", "\\xc0\\xaf"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
        {"cut \xe2\x82", "cut \\xe2\\x82"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(freep) char *escaped = text_escape(cases[i][0]);

        CU_ASSERT_STRING_EQUAL(escaped, cases[i][1]);
    }
}

static void keeps_layout_when_asked(void)
{
    CLEANUP(freep) char *escaped = text_escape_lines("a\n\tb\r");

    CU_ASSERT_STRING_EQUAL(escaped, "a\n\tb\\u000d");
}

CU_TestInfo unit_tests[] = {
    {"escapes what a terminal would obey", escapes_what_a_terminal_would_obey},
    {"keeps layout when asked", keeps_layout_when_asked},
    CU_TEST_INFO_NULL,
};

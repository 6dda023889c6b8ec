#include "agent/lib/cleanup.h"
#include "agent/lib/invocation.h"
#include "tests/unit/unit.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void finds_the_script_as_bash_does(void)
{
    const struct {
        const char *const *argv;
        const char *script;
    } cases[] = {
        {WORDS("sh", "-c", "x"), "x"},
        {WORDS("-sh", "-lc", "x"), "x"},
        {WORDS("sh", "-c", "-l", "x", "y"), "x"},
        {WORDS("sh", "-c", "--", "-x"), "-x"},
        {WORDS("sh", "-c", "-", "-x"), "-x"},
        {WORDS("sh", "+c", "x"), "x"},
        {WORDS("sh", "-o", "pipefail", "-c", "x"), "x"},
        {WORDS("sh", "-cO", "extglob", "x"), "x"},
        {WORDS("sh", "--norc", "--rcfile", "-c", "-c", "x"), "x"},
        {WORDS("sh", "-noprofile", "-c", "x"), "x"},
        {WORDS("sh", "-c", ""), ""},
        {WORDS("sh"), NULL},
        {WORDS("sh", "-c"), NULL},
        {WORDS("sh", "-norc", "file"), NULL},
        {WORDS("sh", "file", "-c", "x"), NULL},
        {WORDS("sh", "--", "-c", "x"), NULL},
        {WORDS("sh", "-o"), NULL},
        {WORDS("sh", "--rcfile"), NULL},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *script = invocation_script(cases[i].argv);

        CU_ASSERT(script && cases[i].script ? streq(script, cases[i].script)
                                            : script == cases[i].script);
    }
}

static void expect(char *text, const char *expected)
{
    CU_ASSERT(text && streq(text, expected));
    free(text);
}

static void describes_what_was_given(void)
{
    expect(invocation_describe(WORDS("sh", "-lc", "echo 'a b'")), "echo 'a b'");
    expect(invocation_describe(WORDS("sh", "-c", "$1", "sh", "a b")), "$1 # arguments: sh 'a b'");
    expect(invocation_describe(WORDS("-sh")), "-sh");
    expect(invocation_quote(WORDS("A=b", "c=d", "", "it's", "$x")), "'A=b' c=d '' 'it'\\''s' '$x'");
}

static void hides_every_secret(void)
{
    CLEANUP(freep)
    const char **secrets = invocation_secrets(WORDS("A", "B", "SHORT", "UNSET"),
                                              WORDS("A=abcdef", "B=defghi", "SHORT=1", "C=open"));

    expect(invocation_redact("x abcdef 1 open defghi", secrets, NULL),
           "x [redacted] 1 open [redacted]");
    expect(invocation_redact("abcdefghi", secrets, NULL), "[redacted]");
    expect(invocation_redact("aaaa.aaaa.aaaa", WORDS("aaaa"), NULL),
           "[redacted].[redacted].[redacted]");
    expect(invocation_redact("", secrets, "***"), "");
    expect(invocation_redact("x.y.z", secrets, "* * *****"), "[redacted].[redacted].[redacted]");
    expect(invocation_redact("x-abcdef y", secrets, " **"), "x[redacted] y");
}

CU_TestInfo unit_tests[] = {
    {"finds the script as bash does", finds_the_script_as_bash_does},
    {"describes what was given", describes_what_was_given},
    {"hides every secret", hides_every_secret},
    CU_TEST_INFO_NULL,
};

#include "agent/watch/argv.h"
#include "tests/unit/unit.h"

#define WORDS(...) ((const char *[]){__VA_ARGS__, NULL})

static void expect(const char **arguments, const char **values, const char *wanted)
{
    CLEANUP(argv_secrets_clear) struct argv_secrets secrets = {0};
    CLEANUP(freep) char *line = NULL;

    for (; *values; values++)
        CU_ASSERT_EQUAL(argv_secrets_add(&secrets, *values), 0);
    line = argv_format((char *const *)arguments, &secrets);
    CU_ASSERT_STRING_EQUAL(line, wanted);
}

static void quotes_keep_arguments_apart(void)
{
    expect(WORDS("ls", "-l", "a/b.c"), WORDS(NULL), "ls -l a/b.c");
    expect(WORDS("rm", "a b", "", "it's", "$x"), WORDS(NULL), "rm 'a b' '' 'it'\\''s' '$x'");
    expect(WORDS(NULL), WORDS(NULL), "");
}

static void secrets_are_replaced_before_quoting(void)
{
    expect(WORDS("-H", "key=it's-mine;it's-mine"), WORDS("it's-mine"),
           "-H 'key=[redacted];[redacted]'");
    expect(WORDS("<abcdefgh>"), WORDS("abcde", "defgh"), "'<[redacted]>'");
    expect(WORDS("echo", "yes"), WORDS("yes", ""), "echo yes");
}

static void too_many_secrets_are_an_error(void)
{
    CLEANUP(argv_secrets_clear) struct argv_secrets secrets = {0};
    char value[32];

    for (int i = 0; i < ARGV_SECRETS_MAX; i++) {
        snprintf(value, sizeof(value), "secret-%d", i);
        CU_ASSERT_EQUAL(argv_secrets_add(&secrets, value), 0);
    }
    CU_ASSERT_EQUAL(argv_secrets_add(&secrets, "secret-0"), 0);
    CU_ASSERT_EQUAL(argv_secrets_add(&secrets, "one more"), -E2BIG);
}

CU_TestInfo unit_tests[] = {
    {"quotes keep arguments apart", quotes_keep_arguments_apart},
    {"secrets are replaced before quoting", secrets_are_replaced_before_quoting},
    {"too many secrets are an error", too_many_secrets_are_an_error},
    CU_TEST_INFO_NULL,
};

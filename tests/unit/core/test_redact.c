#include "agent/lib/cleanup.h"
#include "agent/lib/redact.h"
#include "tests/unit/unit.h"

static void secrets_go(void)
{
    static const char *const rows[][2] = {
        {"https://u:p%40ss@a.test/", "https://u:[redacted]@a.test/"},
        {"psql postgres://:x@db", "psql postgres://:[redacted]@db"},
        {"authorization: bearer a.b/c+d==", "authorization: bearer [redacted]"},
        {"curl -H \"X-Api-Key: abcdef\" x", "curl -H \"X-Api-Key: [redacted]\" x"},
        {"a --db-password=abcdef;b", "a --db-password=[redacted];b"},
        {"http://a.test/?x=1&access_token=abcdef&y=2",
         "http://a.test/?x=1&access_token=[redacted]&y=2"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        CLEANUP(freep) char *redacted = redact_known_forms(rows[i][0]);

        CU_ASSERT_STRING_EQUAL(redacted, rows[i][1]);
    }
}

static void commands_paths_and_hosts_stay(void)
{
    static const char *const rows[] = {
        "https://a.test:8443/x@y",
        "https://u:$(reboot)@a.test",
        "https://u:x;reboot;@a.test",
        "--token=`reboot`",
        "--token= reboot",
        "--secret=folder/script",
        "true Authorization: Bearer reboot",
        "sh -c 'Authorization: Bearer abcdef; reboot'",
        "true&token=reboot",
        "",
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        CLEANUP(freep) char *redacted = redact_known_forms(rows[i]);

        CU_ASSERT_STRING_EQUAL(redacted, rows[i]);
    }
}

CU_TestInfo unit_tests[] = {
    {"secrets go", secrets_go},
    {"commands, paths and hosts stay", commands_paths_and_hosts_stay},
    CU_TEST_INFO_NULL,
};

#include "managed/domain.h"
#include "tests/unit/managed/fixture.h"

static enum domain_verdict decide(const char *allowed, const char *denied, const char *target)
{
    CLEANUP(domain_list_freep) struct domain_list *allow = domain_list_new();
    CLEANUP(domain_list_freep) struct domain_list *deny = domain_list_new();
    struct domain_host host;
    uint16_t port;

    CU_ASSERT_EQUAL(domain_list_add(allow, allowed, NULL), 0);
    CU_ASSERT(!denied || domain_list_add(deny, denied, NULL) == 0);
    CU_ASSERT_EQUAL_FATAL(domain_authority_parse(target, &host, &port), 0);
    return domain_decide(allow, deny, &host, port, NULL);
}

static void test_verdicts(void)
{
    static const struct {
        const char *allowed, *denied, *target;
        enum domain_verdict verdict;
    } cases[] = {
        {"Ok.Test.", NULL, "OK.test:1", DOMAIN_ALLOWED},
        {"ok.test", NULL, "a.ok.test:1", DOMAIN_UNLISTED},
        {"*.ok.test", NULL, "a.b.ok.test.:1", DOMAIN_ALLOWED},
        {"*.ok.test", NULL, "ok.test:1", DOMAIN_UNLISTED},
        {"*.ok.test", NULL, "notok.test:1", DOMAIN_UNLISTED},
        {"ok.test:443", NULL, "ok.test:80", DOMAIN_UNLISTED},
        {"ok.test:443", NULL, "ok.test", DOMAIN_ALLOWED},
        {"a.ok.test", "*.test", "a.ok.test:1", DOMAIN_DENIED},
        {"*", "ok.test:22", "ok.test:80", DOMAIN_ALLOWED},
        {"192.0.2.0/24", NULL, "[::ffff:192.0.2.7]:1", DOMAIN_ALLOWED},
        {"192.0.2.0/25", NULL, "192.0.2.128:1", DOMAIN_UNLISTED},
        {"::/0", NULL, "192.0.2.1:1", DOMAIN_UNLISTED},
        {"[2001:db8::1]:443", NULL, "[2001:DB8:0::1]:443", DOMAIN_ALLOWED},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT(decide(cases[i].allowed, cases[i].denied, cases[i].target) == cases[i].verdict,
               "%s on %s", cases[i].allowed, cases[i].target);
}

static void test_problems(void)
{
    static const char *const cases[] = {
        "",    "http://a.test", "a.test/x", "a.*.test", "*a.test", "a.test:0",     "a..test",
        "a b", "127.1",         "0x7f",     "a\ttest",  "::1%lo",  "192.0.2.0/33", "b\xc3\xbc.test",
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT(domain_pattern_problem(cases[i]), "%s", cases[i]);
}

CU_TestInfo unit_tests[] = {
    {"verdicts", test_verdicts},
    {"problems", test_problems},
    CU_TEST_INFO_NULL,
};

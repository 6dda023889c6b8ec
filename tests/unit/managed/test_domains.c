#include "managed/domain.h"
#include "tests/unit/managed/fixture.h"

#include <arpa/inet.h>

static void test_hosts_have_one_form(void)
{
    static const char *const cases[][2] = {
        {"Example.COM.", "example.com"},
        {"a_b-c.test", "a_b-c.test"},
        {"xn--bcher-kva.test", "xn--bcher-kva.test"},
        {"192.0.2.1", "192.0.2.1"},
        {"[2001:DB8:0::1]", "2001:db8::1"},
        {"::ffff:c000:201", "192.0.2.1"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct domain_host host;

        CU_ASSERT_EQUAL_FATAL(domain_host_parse(cases[i][0], strlen(cases[i][0]), &host), 0);
        CU_ASSERT_STRING_EQUAL(host.name, cases[i][1]);
    }
}

static void test_bad_hosts(void)
{
    static const char *const cases[] = {
        "",           ".",          "a..test",        ".a.test",     "a.test..",
        "a b.test",   "a\r\n.test", "b\xc3\xbc.test", "127.1",       "0x7f000001",
        "2130706433", "0177.0.0.1", "a.0x1",          "[192.0.2.1]", "[a.test]",
        "fe80::1%lo", "a.test/x",   "u@a.test",       "*.a.test",    "a%2e.test",
    };
    struct domain_host host;

    for (size_t i = 0; i < COUNT(cases); i++)
        CU_ASSERT_EQUAL(domain_host_parse(cases[i], strlen(cases[i]), &host), -EINVAL);
    CU_ASSERT_EQUAL(domain_host_parse("a.test\0.ok.test", 15, &host), -EINVAL);
}

static void test_length_limits(void)
{
    struct domain_host host;
    char name[300];

    memset(name, 'a', sizeof(name));
    CU_ASSERT_EQUAL(domain_host_parse(name, 63, &host), 0);
    CU_ASSERT_EQUAL(domain_host_parse(name, 64, &host), -EINVAL);
    for (size_t i = 49; i < sizeof(name); i += 50)
        name[i] = '.';
    CU_ASSERT_EQUAL(domain_host_parse(name, DOMAIN_NAME_MAX, &host), 0);
    CU_ASSERT_EQUAL(domain_host_parse(name, DOMAIN_NAME_MAX + 1, &host), -EINVAL);
}

static void test_authorities(void)
{
    static const char *const good[] = {"a.test", "a.test:1", "[2001:db8::1]:65535", "[::1]"};
    static const char *const bad[] = {"a.test:", "a.test:0", "a.test:65536", "a.test:+1", ":1"};
    char text[DOMAIN_AUTHORITY_MAX];
    struct domain_host host;
    uint16_t port;

    for (size_t i = 0; i < COUNT(good); i++) {
        CU_ASSERT_EQUAL_FATAL(domain_authority_parse(good[i], &host, &port), 0);
        CU_ASSERT_STRING_EQUAL(domain_authority_format(host.name, port, text), good[i]);
    }
    for (size_t i = 0; i < COUNT(bad); i++)
        CU_ASSERT_EQUAL(domain_authority_parse(bad[i], &host, &port), -EINVAL);
}

static void test_pattern_problems(void)
{
    static const char *const cases[][2] = {
        {"https://a.test", "URL"},   {"http://a.test", "URL"},   {"a.test/x", "path"},
        {"192.0.2.*", "misplaced"},  {"**.test", "misplaced"},   {"*test.", "misplaced"},
        {"a.test:0", "port"},        {"192.0.2.0/33", "prefix"}, {"*.192.0.2.1", "host name"},
        {"a.test b.test", "spaces"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *problem = domain_pattern_problem(cases[i][0]);

        CU_ASSERT(problem && strstr(problem, cases[i][1]));
    }
}

static void test_bad_patterns(void)
{
    static const char *const cases[] = {
        "", "a..test", "a b", "127.1", "0x7f", "a\ttest", "::1%lo", "b\xc3\xbc.test",
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT(domain_pattern_problem(cases[i]), "%s", cases[i]);
}

static enum domain_verdict decide(const char *allowed, const char *denied, const char *target)
{
    CLEANUP(domain_list_freep) struct domain_list *allow = domain_list_new();
    CLEANUP(domain_list_freep) struct domain_list *deny = domain_list_new();
    struct domain_host host;
    uint16_t port;

    CU_ASSERT(!allowed || domain_list_add(allow, allowed, NULL) == 0);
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
        {NULL, NULL, "ok.test:80", DOMAIN_UNLISTED},
        {"OK.test.", NULL, "ok.TEST:80", DOMAIN_ALLOWED},
        {"ok.test", NULL, "a.ok.test:80", DOMAIN_UNLISTED},
        {"*.ok.test", NULL, "a.b.ok.test.:80", DOMAIN_ALLOWED},
        {"*.ok.test", NULL, "ok.test:80", DOMAIN_UNLISTED},
        {"*.ok.test", NULL, "notok.test:80", DOMAIN_UNLISTED},
        {"*.ok.test", NULL, "a.ok.test.other.test:80", DOMAIN_UNLISTED},
        {"ok.test:443", NULL, "ok.test:443", DOMAIN_ALLOWED},
        {"ok.test:443", NULL, "ok.test:80", DOMAIN_UNLISTED},
        {"ok.test:443", NULL, "ok.test", DOMAIN_ALLOWED},
        {"ok.test", "ok.test:22", "ok.test", DOMAIN_ALLOWED},
        {"ok.test", "ok.test:22", "ok.test:22", DOMAIN_DENIED},
        {"a.ok.test:80", "*.ok.test", "a.ok.test:80", DOMAIN_DENIED},
        {"*", "ok.test:22", "ok.test:80", DOMAIN_ALLOWED},
        {"ok.test", "*", "ok.test:80", DOMAIN_DENIED},
        {"*:443", NULL, "192.0.2.1:443", DOMAIN_ALLOWED},
        {"192.0.2.0/25", NULL, "192.0.2.127:1", DOMAIN_ALLOWED},
        {"192.0.2.0/25", NULL, "192.0.2.128:1", DOMAIN_UNLISTED},
        {"192.0.2.0/24", NULL, "[::ffff:192.0.2.7]:1", DOMAIN_ALLOWED},
        {"[2001:db8::1]:443", NULL, "[2001:DB8:0::1]:443", DOMAIN_ALLOWED},
        {"*", "192.0.2.0/24", "[::ffff:192.0.2.9]:1", DOMAIN_DENIED},
        {"[2001:db8::]/32:22", NULL, "[2001:db8:1::1]:22", DOMAIN_ALLOWED},
        {"::/0", NULL, "192.0.2.1:1", DOMAIN_UNLISTED},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT(decide(cases[i].allowed, cases[i].denied, cases[i].target) == cases[i].verdict,
               "row %zu, %s", i, cases[i].target);
}

static void test_the_most_specific_rule_is_named(void)
{
    static const char *const patterns[] = {"*", "*.test", "*.ok.test", "a.ok.test", "a.ok.test:80"};
    CLEANUP(domain_list_freep) struct domain_list *list = domain_list_new();

    for (size_t i = 0; i < COUNT(patterns); i++) {
        CU_ASSERT_EQUAL(domain_list_add(list, patterns[i], NULL), 0);
        CU_ASSERT_STRING_EQUAL(
            domain_list_match(list, &(struct domain_host){"a.ok.test"}, 80)->text, patterns[i]);
    }
}

static void test_ipv4_patterns(void)
{
    struct in_addr network;
    unsigned bits;

    CU_ASSERT_TRUE_FATAL(domain_pattern_ipv4("192.0.2.77/26:5432", &network, &bits));
    CU_ASSERT(network.s_addr == inet_addr("192.0.2.64") && bits == 26);
    CU_ASSERT_FALSE(domain_pattern_ipv4("*", &network, &bits));
    CU_ASSERT_FALSE(domain_pattern_ipv4("::/0", &network, &bits));
    CU_ASSERT_FALSE(domain_pattern_ipv4("a.test", &network, &bits));
}

static void test_a_star_within_a_name_stays_in_its_label(void)
{
    static const struct {
        const char *pattern, *host;
        uint16_t port;
        bool matches;
    } rows[] = {
        {"api.*.example.com", "api.eu.example.com", 443, true},
        {"api.*.example.com", "api.a.b.example.com", 443, false},
        {"api.*.example.com", "api.example.com", 443, false},
        {"api.*.example.com", "x.api.eu.example.com", 443, false},
        {"API-*.Example.com:443", "api-2.example.com", 443, true},
        {"api-*.example.com:443", "api-2.example.com", 80, false},
        {"*.s3.*.example.com", "a.b.s3.eu.example.com", 443, true},
        {"*.s3.*.example.com", "s3.eu.example.com", 443, false},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        CLEANUP(domain_list_freep) struct domain_list *list = domain_list_new();
        struct domain_host host;

        CU_ASSERT(domain_list_add(list, rows[i].pattern, NULL) == 0);
        CU_ASSERT(domain_host_parse(rows[i].host, strlen(rows[i].host), &host) == 0);
        EXPECT((domain_list_match(list, &host, rows[i].port) != NULL) == rows[i].matches, "%s %s",
               rows[i].pattern, rows[i].host);
        CU_ASSERT(!domain_pattern_is_unowned(rows[i].pattern));
    }
    CU_ASSERT(domain_pattern_is_unowned("api.*.com") && domain_pattern_is_unowned("example.*"));
}

CU_TestInfo unit_tests[] = {
    {"a star within a name stays in its label", test_a_star_within_a_name_stays_in_its_label},
    {"hosts have one form", test_hosts_have_one_form},
    {"bad hosts", test_bad_hosts},
    {"length limits", test_length_limits},
    {"authorities", test_authorities},
    {"pattern problems", test_pattern_problems},
    {"bad patterns", test_bad_patterns},
    {"verdicts", test_verdicts},
    {"the most specific rule is named", test_the_most_specific_rule_is_named},
    {"IPv4 patterns", test_ipv4_patterns},
    CU_TEST_INFO_NULL,
};

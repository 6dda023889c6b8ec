/* The address rules, as pure functions. Nothing here opens a socket. */
#include "managed/network_rules.h"

#include "agent/lib/cleanup.h"
#include "tests/unit/unit.h"

#define ANY "{'allow': [{'pattern': '*'}]"

static struct rules *load(const char *text)
{
    CLEANUP(freep) char *copy = strdup(text);
    struct rules *rules = NULL;

    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';

    json_auto_t *document = json_loads(copy, 0, NULL);
    CU_ASSERT_EQUAL_FATAL(rules_new(document, &rules), 0);
    return rules;
}

static struct domain_host host_of(const char *text)
{
    struct domain_host host;

    CU_ASSERT_EQUAL_FATAL(domain_host_parse(text, strlen(text), &host), 0);
    return host;
}

/* The rule that refuses the address on port 443, or "". */
static const char *refusal(const struct rules *rules, const char *text)
{
    struct in6_addr own[] = {host_of("192.0.2.1").address, host_of("2001:db8::1").address};
    struct domain_host host = host_of(text);
    struct rules_decision decision =
        rules_decide_address(rules, &host.address, 443, &(struct address_set){own, COUNT(own)});

    return decision.verdict == RULES_ALLOW ? "" : decision.rule;
}

static void check_refusals(const char *document, const char *const cases[][2])
{
    CLEANUP(rules_freep) struct rules *rules = load(document);

    for (size_t i = 0; cases[i][0]; i++) {
        if (!streq(refusal(rules, cases[i][0]), cases[i][1]))
            printf("\n%s: \"%s\"", cases[i][0], refusal(rules, cases[i][0]));
        CU_ASSERT_STRING_EQUAL(refusal(rules, cases[i][0]), cases[i][1]);
    }
}

static void test_special_addresses(void)
{
    static const char *const cases[][2] = {
        {"127.0.0.1", "loopback"},
        {"127.255.0.9", "loopback"},
        {"::1", "loopback"},
        {"0.0.0.0", "unspecified"},
        {"0.1.2.3", "unspecified"},
        {"::", "unspecified"},
        {"169.254.0.1", "link-local"},
        {"fe80::1", "link-local"},
        {"febf::1", "link-local"},
        {"224.0.0.1", "multicast"},
        {"239.255.255.255", "multicast"},
        {"ff02::1", "multicast"},
        {"255.255.255.255", "broadcast"},
        {"169.254.169.254", "metadata"},
        {"100.100.100.200", "metadata"},
        {"168.63.129.16", "metadata"},
        {"192.0.0.192", "metadata"},
        {"fd00:ec2::254", "metadata"},
        {"fd20:ce::254", "metadata"},
        {"192.0.2.1", "local"},
        {"2001:db8::1", "local"},
        {"192.0.2.2", ""},
        {"10.0.0.1", ""},
        {"128.0.0.1", ""},
        {"169.255.0.1", ""},
        {"223.255.255.255", ""},
        {"2001:db8::2", ""},
        {"fd00::1", ""},
        {NULL},
    };

    check_refusals(ANY "}", cases);
}

static void test_embedded_forms(void)
{
    static const char *const cases[][2] = {
        {"::ffff:127.0.0.1", "loopback"},
        {"::127.0.0.1", "loopback"},
        {"::ffff:0:127.0.0.1", "loopback"},
        {"64:ff9b::169.254.169.254", "metadata"},
        {"64:ff9b:1::192.0.2.1", "local"},
        {"2002:7f00:1::", "loopback"},
        {"2001:0:7f00:1::3fff:fdfd", "loopback"},
        {"2001:0:c000:202::80ff:fffe", "loopback"},
        {"64:ff9b::192.0.2.2", ""},
        {"2002:c000:202::", ""},
        {"2001:0:c000:202::3fff:fdfd", ""},
        {NULL},
    };

    check_refusals(ANY "}", cases);
}

static void test_only_the_address_itself_opens_a_special_one(void)
{
    static const char *const cases[][2] = {
        {"127.0.0.1", ""},
        {"127.0.0.2", "loopback"},
        {"127.0.0.3", "loopback"},
        {"192.0.2.1", ""},
        {"169.254.169.254", "metadata"},
        {"64:ff9b::127.0.0.1", "loopback"},
        {NULL},
    };

    check_refusals("{'allow': [{'pattern': '0.0.0.0/0'}, {'pattern': '127.0.0.1'},"
                   "{'pattern': '127.0.0.2:80'}, {'pattern': '192.0.2.1:443'}]}",
                   cases);
}

static void test_denied_addresses(void)
{
    static const char *const cases[][2] = {
        {"10.1.2.3", "10.0.0.0/8"}, {"64:ff9b::10.1.2.3", "10.0.0.0/8"},
        {"10.0.0.5", "10.0.0.0/8"}, {"198.51.100.7", "198.51.100.0/24"},
        {"11.0.0.1", ""},           {NULL},
    };

    check_refusals("{'allow': [{'pattern': '10.0.0.5'}], 'deny': [{'pattern': '198.51.100.0/24'}],"
                   "'deniedAddresses': [{'pattern': '10.0.0.0/8'}]}",
                   cases);
}

static void test_only_the_policy_opens_its_own_range(void)
{
    static const char *const cases[][2] = {
        {"10.0.0.5", ""},
        {"10.0.0.6", "10.0.0.0/16"},
        {"10.0.0.7", "10.0.0.7/32"},
        {"10.0.0.8", "10.0.0.0/16"},
        {"172.16.0.5", "172.16.0.0/12"},
        {NULL},
    };

    check_refusals(
        "{'allow': [{'pattern': '10.0.0.5', 'managed': true}, {'pattern': '10.0.0.6'},"
        "{'pattern': '10.0.0.7', 'managed': true}, {'pattern': '10.0.0.8/31', 'managed': true},"
        "{'pattern': '172.16.0.5', 'managed': true}],"
        "'deniedAddresses': [{'pattern': '10.0.0.0/16', 'managed': true},"
        "{'pattern': '10.0.0.7/32', 'managed': true}, {'pattern': '172.16.0.0/12'},"
        "{'pattern': '172.16.0.0/24', 'managed': true}]}",
        cases);
}

static struct rules_decision decide(const struct rules *rules, const char *name, uint16_t port)
{
    struct domain_host host = host_of(name);

    return rules_decide(rules, &host, port);
}

static void test_decisions_explain_themselves(void)
{
    CLEANUP(rules_freep)
    struct rules *rules =
        load("{'allow': [{'pattern': '*.ok.test:443'}],"
             "'deny': [{'pattern': 'no.ok.test', 'source': 'f', 'line': 3}],"
             "'reasons': [{'pattern': 'no.ok.test', 'reason': 'use the mirror'}]}");
    struct rules_decision denied = decide(rules, "no.ok.test", 443);

    CU_ASSERT(denied.verdict == RULES_DENY && denied.line == 3 && streq(denied.source, "f"));
    CU_ASSERT_STRING_EQUAL(denied.reason, "use the mirror");
    CU_ASSERT_STRING_EQUAL(decide(rules, "a.ok.test", 443).rule, "*.ok.test:443");
    CU_ASSERT_PTR_NOT_NULL(strstr(decide(rules, "a.ok.test", 80).reason, "other ports"));
    CU_ASSERT_STRING_EQUAL(decide(rules, "other.test", 443).rule, "unlisted");
}

static void test_approval_opens_no_more_than_an_unlisted_host(void)
{
#define APPROVED \
    "'deny': [{'pattern': 'no.test'}]," \
    "'approved': [{'pattern': 'yes.test'}, {'pattern': 'no.test'}, {'pattern': '127.0.0.1'}]}"
    CLEANUP(rules_freep) struct rules *asking = load("{'ask': true," APPROVED);
    CLEANUP(rules_freep) struct rules *strict = load("{'ask': false," APPROVED);

    CU_ASSERT_EQUAL(decide(asking, "yes.test", 22).verdict, RULES_ALLOW);
    CU_ASSERT_EQUAL(decide(asking, "other.test", 22).verdict, RULES_ASK);
    CU_ASSERT_EQUAL(decide(asking, "no.test", 22).verdict, RULES_DENY);
    CU_ASSERT_STRING_EQUAL(refusal(asking, "127.0.0.1"), "loopback");
    CU_ASSERT_EQUAL(decide(strict, "yes.test", 22).verdict, RULES_DENY);
}

static void test_the_ceiling_limits_the_rules(void)
{
#define WIDE \
    "{'ask': true, 'parentProxy': 'http://192.0.2.9:3128', 'hostPorts': [{'pattern': '*:8300'}]," \
    "'allow': [{'pattern': '*.ok.test', 'managed': true}, {'pattern': 'mine.test'}," \
    "{'pattern': 'forged.test', 'managed': true}], 'deny': [{'pattern': 'narrow.ok.test'}]," \
    "'ceiling': {'allow': [{'pattern': '*.ok.test', 'managed': true}]," \
    "'deny': [{'pattern': 'bad.ok.test', 'managed': true}]"
    CLEANUP(rules_freep) struct rules *locked = load(WIDE "}}");
    CLEANUP(rules_freep) struct rules *unlocked = load(WIDE ", 'anyHost': true, 'anyPort': true}}");
    static const struct {
        const char *host;
        enum rules_verdict locked, unlocked;
    } cases[] = {
        {"a.ok.test", RULES_ALLOW, RULES_ALLOW},    {"bad.ok.test", RULES_DENY, RULES_DENY},
        {"narrow.ok.test", RULES_DENY, RULES_DENY}, {"mine.test", RULES_DENY, RULES_ALLOW},
        {"forged.test", RULES_DENY, RULES_DENY},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CU_ASSERT_EQUAL(decide(locked, cases[i].host, 443).verdict, cases[i].locked);
        CU_ASSERT_EQUAL(decide(unlocked, cases[i].host, 443).verdict, cases[i].unlocked);
    }
    CU_ASSERT_EQUAL(rules_decide_host_port(locked, 8300).verdict, RULES_DENY);
    CU_ASSERT_EQUAL(rules_decide_host_port(unlocked, 8300).verdict, RULES_ALLOW);
    CU_ASSERT_PTR_NULL(rules_get(unlocked, "parentProxy"));
}

CU_TestInfo unit_tests[] = {
    {"the ceiling limits the rules", test_the_ceiling_limits_the_rules},
    {"special addresses", test_special_addresses},
    {"embedded forms", test_embedded_forms},
    {"only the address itself opens a special one",
     test_only_the_address_itself_opens_a_special_one},
    {"denied addresses", test_denied_addresses},
    {"decisions explain themselves", test_decisions_explain_themselves},
    {"approval opens no more than an unlisted host",
     test_approval_opens_no_more_than_an_unlisted_host},
    {"only the policy opens its own range", test_only_the_policy_opens_its_own_range},
    CU_TEST_INFO_NULL,
};

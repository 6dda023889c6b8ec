#include "agent/lib/cleanup.h"
#include "agent/proxy/parse/graphql.h"
#include "agent/proxy/parse/head.h"
#include "managed/network_rules.h"
#include "managed/request_path.h"
#include "tests/unit/unit.h"

static void test_a_path_has_one_form_or_none(void)
{
    static const char *const cases[][2] = {
        {"/A//%62%2Fc?/../", "/a/b/c"},
        {"/caf%C3%A9", "/caf\xc3\xa9"},
        {"/a...b/.c/d;e", "/a...b/.c/d;e"},
        {"//a"},
        {"/%2fa"},
        {"a"},
        {"/a/.."},
        {"/a/%2e/b"},
        {"/a/..;/b"},
        {"/a;b/c"},
        {"/a%5cb"},
        {"/a%00"},
        {"/a%252e"},
        {"/a%ff"},
        {"/a%g"},
        {"/a#b"},
        {"/caf\xc3\xa9"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *problem;
        CLEANUP(freep) char *path = request_path_read(cases[i][0], &problem);

        CU_ASSERT(cases[i][1] ? path && streq(path, cases[i][1]) : !path && problem);
    }
}

static void test_globs_grant_narrowly_and_restrict_widely(void)
{
    static const struct {
        const char *written, *path;
        bool grants, restricts;
    } cases[] = {
        {"/Api", "/api/a", true, true},     {"/api/**", "/api", true, true},
        {"/api", "/api.json", false, true}, {"/api", "/apis", false, false},
        {"/a/*/c", "/a/b/c", true, true},   {"/a/*/c", "/a/b/b/c", false, true},
        {"/a/*", "/a/b/c", false, true},    {"/**/c", "/c", true, true},
        {"/**/c", "/a/bc", false, false},   {"/*.tgz", "/admin;.tgz", false, true},
        {"/v[12]/?", "/v2/a", true, true},  {"/v[12]", "/v3", false, false},
        {"/a%20b", "/a b", true, true},     {"", "/", true, true},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        for (int restricts = 0; restricts < 2; restricts++) {
            enum glob_reach reach;
            CLEANUP(freep) char *glob = request_glob_read(cases[i].written, restricts, &reach);

            CU_ASSERT_EQUAL(request_glob_matches(glob, reach, cases[i].path),
                            restricts ? cases[i].restricts : cases[i].grants);
        }
}

static void test_mutations_are_named_or_the_body_is_not_plain(void)
{
    static const char *const cases[][2] = {
        {"{ mutation { a } }", ""},
        {"query mutation { a } fragment mutation on mutation { b }", ""},
        {"mutation($v: T = {a: \"}\"}) @d(a: 1) { x: b(c: \"\\\") }\") @e { d } a __typename }",
         "a b "},
        {"# }\n{ a } mutation N { c(t: \"\"\"\n)\"\"\") }", "c "},
        {"mutation { ... on Mutation { a } }"},
        {"{ a } # \r mutation { b }"},
        {"{ a(t: \"\"\"\\\"\"\") }"},
        {"mutation { a"},
        {"extend type A { b }"},
        {""},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *batch = json_pack("[{ss}]", "query", cases[i][0]);
        CLEANUP(freep) char *body = json_dumps(batch, 0);
        CLEANUP(buffer_clear) struct buffer names = {0};
        CLEANUP(list_clear) struct list mutations = {0};

        CU_ASSERT_EQUAL(graphql_read(body, strlen(body), &mutations), cases[i][1] != NULL);
        for (size_t j = 0; j < mutations.count; j++)
            buffer_printf(&names, "%s ", mutations.items[j]);
        buffer_add(&names, "", 1);
        CU_ASSERT(!cases[i][1] || streq(buffer_data(&names), cases[i][1]));
    }
}

static void test_first_bytes(void)
{
    static const struct {
        const char *text;
        enum head_start start;
    } cases[] = {
        {"\r\nGET\t/a", HEAD_HTTP}, {"PRI * HTTP/2.0\r\n", HEAD_HTTP},
        {"GET ", HEAD_UNCLEAR},     {"SSH-2.0-x y\r\n", HEAD_OTHER},
        {"\x01", HEAD_OTHER},       {"*1\r\n", HEAD_OTHER},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        CU_ASSERT_EQUAL(head_classify(cases[i].text, strlen(cases[i].text)), cases[i].start);
}

/* The session process has dropped the managed rules, and added an allow of its own. */
static void test_the_ceiling_keeps_its_rules_on_requests(void)
{
    json_auto_t *document = json_loads(
        "{\"allow\": [{\"pattern\": \"a.test\", \"managed\": true}, {\"pattern\": \"a.test:22\"}],"
        " \"requests\": [{\"verdict\": \"allow\", \"hosts\": [\"a.test\"]}],"
        " \"ceiling\": {\"allow\": [{\"pattern\": \"a.test\", \"managed\": true}], \"requests\": ["
        "  {\"verdict\": \"allow\", \"hosts\": [\"a.test\"], \"paths\": [\"/a\"], \"managed\": "
        "true}]}}",
        0, NULL);
    const struct domain_host host = {"a.test"};
    CLEANUP(rules_freep) struct rules *rules = NULL;

    CU_ASSERT_EQUAL_FATAL(rules_new(document, &rules), 0);
    CU_ASSERT_EQUAL(rules_decide_request(rules, &(struct request){&host, 443, "GET", "/a"}).verdict,
                    RULES_ALLOW);
    CU_ASSERT_EQUAL(rules_decide_request(rules, &(struct request){&host, 443, "GET", "/b"}).verdict,
                    RULES_DENY);
    CU_ASSERT_FALSE(rules_list_port(rules, &host, 22));
}

CU_TestInfo unit_tests[] = {
    {"a path has one form or none", test_a_path_has_one_form_or_none},
    {"globs grant narrowly and restrict widely", test_globs_grant_narrowly_and_restrict_widely},
    {"mutations are named or the body is not plain",
     test_mutations_are_named_or_the_body_is_not_plain},
    {"first bytes", test_first_bytes},
    {"the ceiling keeps its rules on requests", test_the_ceiling_keeps_its_rules_on_requests},
    CU_TEST_INFO_NULL,
};

/* No deny is lost: not under an unknown key, and not to a mask, but for the shipped ones. */
#include "managed/shipped.h"
#include "managed/value.h"
#include "tests/unit/managed/fixture.h"

#define SHIPPED SOURCE_DIR "/managed/policy.conf"
#define CREDENTIAL(rest) "sandbox = { credentials = { files = ( { path = '%s'; " rest " } ); }; };"
#define MASK CREDENTIAL("mode = 'mask'; injectHosts = ['a.test'];")
#define DENY CREDENTIAL("mode = 'deny';")

static void test_an_unknown_key_that_may_hold_a_deny_refuses(void)
{
    /* %s is what is denied. */
    static const char *const rows[][2] = {
        {"{'sandbox':{'filesystem':{'denies':%s}}}", "denies"},
        {"{'sandbox':{'filesystem':{'denyReed':%s}}}", "denyReed"},
        {"{'sandbox':{'filesystem':{'dneyRead':%s}}}", "dneyRead"},
        {"{'sandbox':{'filesystem':{'deniedReadPaths':%s}}}", "deniedReadPaths"},
        {"{'sandbox':{'network':{'blockedDomains':%s}}}", "blockedDomains"},
        {"{'sandbox':{'network':{'tlsTerminate':{'deny':%s}}}}", "deny"},
        {"{'sandbox':{'files':{'more':[{'denyWrite':%s}]}}}", "files"},
        {"{'sandbox':{'seccomp':{'deny':%s}}}", "seccomp"},
        {"{'sandbox':{'denyRead':%s}}", "denyRead"},
        {"{'sandbx':{'filesystem':{'denyRead':%s}}}", "sandbx"},
        {"{'sandbox.filesystem.denyRead':%s}", "sandbox.filesystem.denyRead"},
        {"{'filesystem':{'denyRead':%s}}", "filesystem"},
        {"{'denyReed':%s}", "denyReed"},
        {"{'deny':%s}", "deny"},
        {"{'permisions':{'deny':%s}}", "permisions"},
        {"{'permissions':{'denied':%s}}", "denied"},
        {"{'permissions':{'deniedDomains':%s}}", "deniedDomains"},
        {"{'profiles':[{'permissions':{'deny':%s}}]}", "profiles"},
    };
    static const char *const empties[] = {"[]", "{}", "null", "''", "false", "{'read':[]}"};

    for (size_t i = 0; i < COUNT(rows); i++) {
        const char *slot = strstr(rows[i][0], "%s");

        for (size_t j = 0; j <= COUNT(empties); j++) {
            struct fixture_texts texts = {0};
            const char *error = NULL, *value = j < COUNT(empties) ? empties[j] : "['x']";
            const char *text =
                fixture_format("%.*s%s%s", (int)(slot - rows[i][0]), rows[i][0], value, slot + 2);

            texts.json[j % 2 ? SCOPE_USER : SCOPE_PROJECT] = text;

            struct settings *settings = fixture_try_merge(&texts, &error);
            EXPECT(j < COUNT(empties) ? settings != NULL : !settings && strstr(error, rows[i][1]),
                   "%s", text);
            settings_unref(settings);
        }
    }
}

static void test_other_unknown_keys_are_ignored(void)
{
    const char *error = NULL;
    const char *text = "{'deniedMcpServers':[{'serverName':'a'}],'env':{'DENY':'deny'},"
                       "'permissions':{'defaultMode':'plan'},'blockedMarketplaces':['a'],"
                       "'sandbox':{'new':{'allow':['a'],'_comment':'deny'}}}";
    struct settings *settings = fixture_merge(&(struct fixture_texts){.json[SCOPE_USER] = text});

    CU_ASSERT_PTR_NOT_NULL(fixture_ignored(settings, "sandbox.new", SCOPE_USER));
    settings_unref(settings);
    CU_ASSERT_PTR_NULL(fixture_try_merge(
        &(struct fixture_texts){
            .json[SCOPE_USER] =
                "{'sandbox':{'credentials':{'file':[{'path':'a','mode':'deny'}]}}}"},
        &error));
}

static void test_the_list_is_that_of_the_shipped_policy(void)
{
    const struct shipped_credential *item = shipped_credentials;
    CLEANUP(policy_freep) struct policy *policy = NULL;

    fixture_enter();
    fixture_write("etc/policy.conf", fixture_read(SHIPPED));
    CU_ASSERT_EQUAL_FATAL(policy_inspect(fixture_path("etc"), NULL, &policy), 0);
    for (size_t i = 0; i < policy_rules(policy)->count; i++) {
        const struct rule *rule = &policy_rules(policy)->items[i];

        if (rule->key != KEY_CREDENTIAL_FILES)
            continue;
        CU_ASSERT_PTR_NOT_NULL_FATAL(item->path);
        CU_ASSERT_STRING_EQUAL(value_credential(rule->value), item->path);
        CU_ASSERT_EQUAL(rule->gives_way, !item->is_folder);
        item++;
    }
    CU_ASSERT_PTR_NULL(item->path);
}

/* "mask", "deny" or "": what the account has for a file in its home directory. */
static const char *mode_of(const char *name, const char *added, const char *drop_in)
{
    const struct settings_account account = {"agent", 1000, 1000, "/home/agent"};
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(freep) char *error = NULL;
    const char *modes = "";

    fixture_enter();
    fixture_write("etc/policy.conf", added ? added : fixture_read(SHIPPED));
    fixture_write("etc/policy.d/a.conf", drop_in);
    if (policy_load(fixture_path("etc"), &policy, &error) < 0 ||
        settings_from_policy(policy, &account, &settings, &error) < 0)
        return fixture_format("%s", error);

    struct settings_list list = settings_list(settings, KEY_CREDENTIAL_FILES);
    for (size_t i = 0; i < list.count; i++)
        if (streq(list.entries[i].value, fixture_format("/home/agent/%s", name)))
            modes = fixture_format("%s%s", modes,
                                   settings_entry_is_masked(&list.entries[i]) ? "mask" : "deny");
    return modes;
}

#define CONF(...) fixture_quotes(fixture_format(__VA_ARGS__))
#define PROFILE(account, keys) \
    "profiles = ( { name = 'p'; accounts = ['" account "']; " keys " } );"

static void test_a_mask_replaces_only_a_shipped_deny(void)
{
    const char *mask = CONF(MASK, "~/.netrc"), *nothing = "sandbox = {};";

    CU_ASSERT_STRING_EQUAL(mode_of(".netrc", NULL, mask), "mask");
    CU_ASSERT_STRING_EQUAL(mode_of(".netrc", NULL, CONF(MASK, "/home/agent/.netrc")), "mask");
    CU_ASSERT_STRING_EQUAL(mode_of(".netrc", NULL, CONF(PROFILE("agent", MASK), "~/.netrc")),
                           "mask");
    CU_ASSERT_STRING_EQUAL(
        mode_of(".netrc", CONF(DENY PROFILE("agent", MASK), "~/.netrc", "~/.netrc"), nothing),
        "mask");

    CU_ASSERT_STRING_EQUAL(mode_of(".npmrc", NULL, mask), "deny");
    CU_ASSERT_STRING_EQUAL(mode_of(".aws", NULL, CONF(MASK, "~/.aws")), "deny");
    CU_ASSERT_STRING_EQUAL(mode_of(".netrc", NULL, CONF(PROFILE("other", MASK), "~/.netrc")),
                           "deny");
    CU_ASSERT_STRING_EQUAL(mode_of(".own", CONF(DENY, "~/.own"), CONF(MASK, "~/.own")), "deny");
    CU_ASSERT_STRING_EQUAL(mode_of(".netrc", CONF(PROFILE("agent", DENY), "~/.netrc"), mask),
                           "deny");
    CU_ASSERT_STRING_EQUAL(
        mode_of(".netrc", NULL, CONF(DENY PROFILE("agent", MASK), "~/.netrc", "~/.netrc")), "deny");
}

CU_TestInfo unit_tests[] = {
    {"an unknown key that may hold a deny refuses",
     test_an_unknown_key_that_may_hold_a_deny_refuses},
    {"other unknown keys are ignored", test_other_unknown_keys_are_ignored},
    {"the list is that of the shipped policy", test_the_list_is_that_of_the_shipped_policy},
    {"a mask replaces only a shipped deny", test_a_mask_replaces_only_a_shipped_deny},
    CU_TEST_INFO_NULL,
};

/* What the getters and the report give. */
#include "tests/unit/managed/fixture.h"

#define SETTINGS CLEANUP(settings_unrefp) struct settings *

static void test_paths_start_where_their_scope_says(void)
{
    static const struct {
        enum scope scope;
        enum key key;
        const char *json;
        const char *paths;
    } cases[] = {
        {SCOPE_FLAG, KEY_DENY_READ, "'Read(//etc/x)'", "/etc/x"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(/etc/x)'", "/srv/app/etc/x"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(.env)'", "/srv/app/**/.env"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(./.env)'", "/srv/app/.env"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(keys/)'", "/srv/app/**/keys"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read( keys/** )'", "/srv/app/**/keys"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(./keys/**)'", "/srv/app/keys"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(a/keys/**)'", "/srv/app/a/keys"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(~/**)'", "/home/agent"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(./**)'", "/srv/app"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(/**)'", "/srv/app"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(../**)'", "/srv"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(./a**b)'", "/srv/app/a*b /srv/app/a*/**/*b"},
        {SCOPE_PROJECT, KEY_DENY_READ, "'Read(./a[**]b)'", "/srv/app/a[**]b"},
        {SCOPE_PROJECT, KEY_DENY_WRITE, "'Edit(.ci/**)'", "/srv/app/.ci /srv/app/**/.ci"},
        {SCOPE_PROJECT, KEY_PERMISSIONS_DENY, "'*'", "*"},
        {SCOPE_PROJECT, KEY_PERMISSIONS_DENY, "'mcp__*'", ""},
        {SCOPE_USER, KEY_DENY_READ, "'Read(/a)'",
         "/home/agent/.claude/a /home/agent/work/a /srv/app/a"},
        {SCOPE_LOCAL, KEY_DENY_WRITE, "'Edit(~/.config/**)'", "/home/agent/.config"},
        {SCOPE_LOCAL, KEY_DENY_WRITE, "'Write(**)'", "/srv/app"},
        {SCOPE_LOCAL, KEY_DENY_WRITE, "'Edit(*.{pem,key})'", "/srv/app/**/*.pem /srv/app/**/*.key"},
        {SCOPE_USER, KEY_DENY_READ, "'Read(./a)'", "/home/agent/work/a /srv/app/a"},
        {SCOPE_MANAGED, KEY_DENY_READ, "'Read(./a)'", "/home/agent/work/a"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct fixture_texts texts = {0};

        texts.json[cases[i].scope] = fixture_format("{'permissions':{'deny':[%s]}}", cases[i].json);

        SETTINGS settings = fixture_merge(&texts);
        EXPECT(streq(fixture_values(settings, cases[i].key), cases[i].paths), "%s gave %s",
               cases[i].json, fixture_values(settings, cases[i].key));
    }
}

static void test_the_working_directory_makes_nothing_writable(void)
{
    SETTINGS settings = fixture_merge(&(struct fixture_texts){
        {"{'workspaces':['/a','/b/*'],'unlock':{'user':['*']}}",
         [SCOPE_USER] = "{'sandbox':{'filesystem':{'allowWrite':['out']}}}"}});

    CU_ASSERT_STRING_EQUAL(fixture_values(settings, KEY_ALLOW_WRITE), "/a/out /b/*/out");
}

static void test_an_allow_reaches_no_deeper_than_it_says(void)
{
    SETTINGS settings = fixture_merge(
        &(struct fixture_texts){{"{'permissions':{'allow':['Edit(src/**)','Edit(./a**b)']}}"}});

    CU_ASSERT_STRING_EQUAL(fixture_values(settings, KEY_ALLOW_WRITE),
                           "/home/agent/work/src /home/agent/work/a**b");
}

static void test_a_restriction_that_does_not_hold_is_named(void)
{
    static const struct {
        const char *json, *key;
        bool named;
    } cases[] = {
        {"{'permissions':{'denyInsteadOfPrompting':true}}", "permissions.denyInsteadOfPrompting",
         true},
        {"{'permissions':{'denyInsteadOfPrompting':false}}", "permissions.denyInsteadOfPrompting"},
        {"{'permissions':{'blockWritesOutsideWorkingDirectories':true}}",
         "permissions.blockWritesOutsideWorkingDirectories", true},
        {"{'permissions':{'workingDirectoriesExclude':['/a']}}",
         "permissions.workingDirectoriesExclude", true},
        {"{'permissions':{'blockReadsExemptPaths':['/a']}}", "permissions.blockReadsExemptPaths",
         true},
        {"{'permissions':{'deny':['Bash(git\u00a0push *)']}}", "permissions.deny", true},
        {"{'permissions':{'deny':['Bash(git push *)']}}", "permissions.deny"},
        {"{'permissions':{'ask':['Read(.env)']}}", "permissions.ask", true},
        {"{'permissions':{'deny':['WebFetch']}}", "permissions.deny", true},
        {"{'permissions':{'deny':['Read(*.env)','Read(!a.env)']}}", "permissions.deny", true},
        {"{'permissions':{'deny':['Read(*.env)']}}", "permissions.deny"},
        {"{'sandbox':{'network':{'requireHostMatch':true}}}", "sandbox.network.requireHostMatch",
         true},
        {"{'sandbox':{'network':{'denyRead':[]}}}", "sandbox.network.denyRead"},
        {"{'sandbox':{'filesystem':{'deny':[{'path':[]}]}}}", "sandbox.filesystem.deny", true},
        {"{'sandbox':{'filesystem':{'allowWrite':[]}}}", "sandbox.filesystem.allowWrite", true},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        SETTINGS settings = fixture_merge(&(struct fixture_texts){{[SCOPE_USER] = cases[i].json}});

        EXPECT((fixture_ignored(settings, cases[i].key, SCOPE_USER) != NULL) == cases[i].named,
               "%s", cases[i].json);
    }
}

static void test_the_organisation_sample(void)
{
    SETTINGS settings = fixture_merge(&(struct fixture_texts){
        {fixture_read(SOURCE_DIR "/tests/unit/managed/samples/org-managed.json")}});
    const struct settings_entry *entry = settings_list(settings, KEY_DENY_READ).entries;

    CU_ASSERT_STRING_EQUAL(fixture_values(settings, KEY_DENY_READ),
                           "/home/agent/work/**/.env /home/agent/.gnupg /home/agent/work/secrets");
    CU_ASSERT(streq(entry->written, "Read(.env)") && entry->origin == KEY_PERMISSIONS_DENY);
    CU_ASSERT_EQUAL(entry->line, 9);
    CU_ASSERT_STRING_EQUAL(fixture_values(settings, KEY_DENY_WRITE),
                           "/etc /home/agent/work/**/*.pem");
    CU_ASSERT_STRING_EQUAL(fixture_values(settings, KEY_ALLOWED_DOMAINS),
                           "docs.example.com git.example.com *.pkg.example.com");
    CU_ASSERT(starts_with(fixture_values(settings, KEY_CREDENTIAL_FILES),
                          "/home/agent/.kube/config /home/agent/.ssh "));
    CU_ASSERT_STRING_EQUAL(settings_removed_variables(settings)[0], "RELEASE_TOKEN");
    CU_ASSERT_PTR_NULL(settings_removed_variables(settings)[1]);
    CU_ASSERT_EQUAL(settings_integer(settings, KEY_HTTP_PROXY_PORT), -1);
    CU_ASSERT_PTR_NOT_NULL(settings_match_command(settings, KEY_EXCLUDED_COMMANDS, "docker"));
    CU_ASSERT(!settings_match_command(settings, KEY_EXCLUDED_COMMANDS, "docker ps"));
    CU_ASSERT_PTR_NOT_NULL(
        settings_match_command(settings, KEY_PERMISSIONS_ASK, "cd x && git push"));
    CU_ASSERT_PTR_NOT_NULL(
        settings_match_command(settings, KEY_PERMISSIONS_DENY, "terraform destroy -force"));
    CU_ASSERT(!settings_match_command(settings, KEY_PERMISSIONS_DENY, "terraform plan"));
}

static void test_maps_add_up_in_either_form(void)
{
    SETTINGS settings = fixture_merge(&(struct fixture_texts){
        {"{'unlock':{'user':['*']},'sandbox':{'ignoreViolations':[{'command':'*','hosts':['a']}],"
         "'network':{'deniedDomainReasons':{'B.test':'ours'}}}}",
         [SCOPE_USER] = "{'sandbox':{'ignoreViolations':{'*':['b']},"
                        "'network':{'deniedDomainReasons':{'b.test':'mine','c.test':'c'}}}}"}});

    CU_ASSERT_STRING_EQUAL(fixture_dump(settings_json(settings, KEY_IGNORE_VIOLATIONS)),
                           fixture_quotes("{'*':['a','b']}"));
    CU_ASSERT_STRING_EQUAL(fixture_dump(settings_json(settings, KEY_DENIED_DOMAIN_REASONS)),
                           fixture_quotes("{'b.test':'ours','c.test':'c'}"));
}

static void test_no_report_holds_a_password(void)
{
    static const char proxy[] = "{'sandbox':{'network':{'parentProxy':'http://u:%s@p.test:1'}}}";
    SETTINGS settings = fixture_merge(&(struct fixture_texts){
        {fixture_format(proxy, "secret@1"), [SCOPE_USER] = fixture_format(proxy, "secret2")}});

    CU_ASSERT_STRING_EQUAL(settings_string(settings, KEY_PARENT_PROXY),
                           "http://u:secret@1@p.test:1");
    CU_ASSERT_PTR_NOT_NULL(fixture_ignored(settings, "sandbox.network.parentProxy", SCOPE_USER));
    CU_ASSERT(!strstr(fixture_dump(settings_report(settings)), "secret"));
}

static void test_a_mask_needs_the_right_scope_and_no_deny(void)
{
    SETTINGS settings = fixture_merge(&(struct fixture_texts){
        {"{'unlock':{'user':['*']}}",
         [SCOPE_FLAG] = "{'sandbox':{'credentials':{'envVars':[{'name':'A','mode':'mask',"
                        "'injectHosts':['a.test'],'valueFile':'/etc/shadow'}]}}}",
         [SCOPE_PROJECT] = "{'sandbox':{'credentials':{'envVars':[{'name':'B','mode':'deny'}]}}}",
         [SCOPE_USER] = "{'sandbox':{'credentials':{'envVars':[{'name':'B','mode':'mask',"
                        "'injectHosts':['a.test']}]}}}"}});

    CU_ASSERT_STRING_EQUAL(fixture_values(settings, KEY_CREDENTIAL_ENV_VARS), "B");
    CU_ASSERT(!settings_entry_is_masked(settings_list(settings, KEY_CREDENTIAL_ENV_VARS).entries));
    CU_ASSERT_PTR_NOT_NULL(fixture_ignored(settings, "sandbox.credentials.envVars", SCOPE_FLAG));
    CU_ASSERT_PTR_NOT_NULL(fixture_ignored(settings, "sandbox.credentials.envVars", SCOPE_USER));
}

static void test_sizes_and_times(void)
{
    SETTINGS settings = fixture_merge(
        &(struct fixture_texts){{"{'tmpSize':'512 MiB','drainTimeout':'2h','approvalTimeout':5}"}});

    CU_ASSERT_EQUAL(settings_integer(settings, KEY_TMP_SIZE), 512 << 20);
    CU_ASSERT_EQUAL(settings_integer(settings, KEY_DRAIN_TIMEOUT), 7200);
    CU_ASSERT_EQUAL(settings_integer(settings, KEY_APPROVAL_TIMEOUT), 5);
}

CU_TestInfo unit_tests[] = {
    {"paths start where their scope says", test_paths_start_where_their_scope_says},
    {"the working directory makes nothing writable",
     test_the_working_directory_makes_nothing_writable},
    {"an allow reaches no deeper than it says", test_an_allow_reaches_no_deeper_than_it_says},
    {"a restriction that does not hold is named", test_a_restriction_that_does_not_hold_is_named},
    {"the organisation sample", test_the_organisation_sample},
    {"maps add up in either form", test_maps_add_up_in_either_form},
    {"no report holds a password", test_no_report_holds_a_password},
    {"a mask needs the right scope and no deny", test_a_mask_needs_the_right_scope_and_no_deny},
    {"sizes and times", test_sizes_and_times},
    CU_TEST_INFO_NULL,
};

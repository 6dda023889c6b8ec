/* Managed files: both syntaxes, their messages, drop-ins, includes and ownership. */
#include "managed/changes.h"
#include "tests/unit/managed/fixture.h"

#define SAMPLES SOURCE_DIR "/tests/unit/managed/samples/"
#define MAIN "etc/policy.conf"
#define DROP_IN "etc/policy.d/10.json"

/* The error with the scratch folder left out, or "" and the settings' digest. */
static const char *load(const char **digest)
{
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(freep) char *error = NULL;
    struct settings_account account = fixture_account();

    if (policy_load(fixture_path("etc"), &policy, &error) < 0)
        return fixture_format("%s", error + strlen(fixture_path("")));
    CU_ASSERT_EQUAL_FATAL(settings_from_policy(policy, &account, &settings, &error), 0);
    if (digest)
        *digest = fixture_format("%s", settings_digest(settings));
    return "";
}

static void install(const char *name, const char *text)
{
    fixture_enter();
    fixture_write(MAIN, "sandbox = {};\n");
    fixture_write(name, fixture_quotes(text));
}

static void test_each_mistake_is_named_with_line_and_fix(void)
{
    static const struct {
        const char *name, *text;
        int line;
        const char *says;
    } cases[] = {
        {MAIN, "sandbox = {\n filesystem = {\n  denyReed = [];\n }; };", 3, "mean 'denyRead'?"},
        {MAIN, "sandbox = { denyRead = []; };", 1, "mean 'sandbox.filesystem.denyRead'"},
        {MAIN, "model = 'x';", 1, "unknown key 'model'"},
        {MAIN, "sandbox = { enabled = 'true'; };", 1, "write true or false"},
        {MAIN, "sandbox = true;", 1, "is not a group"},
        {MAIN, "workspaces = '~/a';", 1, "is not a list"},
        {MAIN, "workspaces = ['work'];", 1, "start it with / or ~/"},
        {MAIN, "workspaces = [\n '~/a',\n '$HOME/b'\n\n];", 3, "not expanded"},
        {MAIN, "workspaces = [\n '~/a'\n '~/b' ];", 3, "no comma"},
        {MAIN, "workspaces = ['~bob/a'];", 1, "by user"},
        {MAIN, "shell = '/bin/sh';\nshell = '/bin/sh';", 2, "keep one"},
        {MAIN, "'shell' = '/bin/sh';", 1, "no quotes around the name"},
        {MAIN, "shell = 'bash';", 1, "absolute path"},
        {MAIN, "shell = /bin/sh;", 1, "double quotes"},
        {MAIN, "contact = \xe2\x80\x9cus\xe2\x80\x9d;", 1, "straight double quotes"},
        {MAIN, "\ncontact = 'f\xfcr';", 2, "UTF-8"},
        {MAIN, "contact = 'a\\nb';", 1, "control character"},
        {MAIN, "contact = 'a\\x00b';", 1, "remove it"},
        {MAIN, "tmpSize = 4294967296;", 1, "too large"},
        {MAIN, "tmpSize = '1.5G';", 1, "like '512M'"},
        {MAIN, "tmpSize = '99999999999T';", 1, "like '512M'"},
        {MAIN, "approvalTimeout = 060;", 1, "starts with 0"},
        {MAIN, "approvalTimeout = -1;", 1, "not a time"},
        {MAIN, "approvalTimeout = 6", 1, "ends within a number"},
        {MAIN, "onPolicyChange = 'stop';", 1, "write 'drain', 'narrow' or 'kill'"},
        {MAIN, "sandbox = {};\n/* workspaces", 2, "comment has no end"},
        {MAIN, "sandbox = {};\n'abc", 2, "no closing quote"},
        {MAIN, "# only a comment\n", 1, "sets nothing"},
        {MAIN, "", 1, "is empty"},
        {MAIN, "{'sandbox': {}}", 1, "this is JSON"},
        {MAIN, "unlock = { user = ['allowedDomains']; };", 1, "'sandbox.network.allowedDomains'?"},
        {MAIN, "unlock = { user = ['sandbox.excludeCommands']; };", 1, "excludedCommands'?"},
        {MAIN, "profiles = ( { accounts = ['a']; } );", 1, "has no 'name'"},
        {MAIN, "profiles = ( { name = 'a';\n acounts = []; } );", 2, "mean 'accounts'?"},
        {MAIN, "profiles = ( { name = 'a'; profiles = (); } );", 1, "unknown key"},
        {MAIN, "\n@include 'absent.conf'\n", 2, "cannot include"},
        {MAIN, "@include 'policy.conf'\n", 1, "look for a loop"},
        {MAIN, "@include '.'\n", 1, "not a regular file"},
        {DROP_IN, "{\n'sandbx': {}}", 2, "mean 'sandbox'?"},
        {DROP_IN, "{'network': {}}", 1, "mean 'sandbox.network'"},
        {DROP_IN, "{'sandbox.enabled': true}", 1, "nested groups"},
        {DROP_IN, "{'permissions': {'Deny': []}}", 1, "mean 'deny'?"},
        {DROP_IN, "{'permissions': {'deny': ['Read(.env']}}", 1, "is incomplete"},
        {DROP_IN, "{'sandbox': {},\n'sandbox': {}}", 2, "also on line 1"},
        {DROP_IN, "{'sandbox': {},\n}", 2, "remove the comma"},
        {DROP_IN, "```json\n{}\n```", 1, "Markdown fence"},
        {DROP_IN, "{\n// note\n}", 2, "has a comment"},
        {DROP_IN, "{'sandbox': {\n", 2, "ends too early"},
        {DROP_IN, "[]", 1, "not a JSON object"},
        {DROP_IN, "{'sandbox': {'network': {'hostPorts': [\n80,\n'81']}}}", 3, "without quotes"},
        {DROP_IN, "{'sandbox': {'network': {'allowedDomains': ['https://a.test']}}}", 1, "URL"},
        {DROP_IN, "{'sandbox': {'network': {'deniedResolvedAddresses': ['a.test']}}}", 1, "range"},
        {DROP_IN, "{'sandbox': {'network': {'parentProxy': 'u:p@h'}}}", 1, "Proxy is not a proxy"},
        {DROP_IN,
         "{'sandbox': {'credentials': {'files': [{'path': '/a', 'mode': 'mask',\n'extract': "
         "'(a'}]}}}",
         2, "not a regular expression"},
        {DROP_IN, "{'sandbox': {'devices': ['/dev/../etc']}}", 1, "not a device"},
        {DROP_IN, "{'sandbox': {'credentials': {'files': [{'path': '/a'}]}}}", 1, "no 'mode'"},
        {DROP_IN, "{'sandbox': {'credentials': {'envVars': [{'name': 'A', 'mode': 'mask'}]}}}", 1,
         "no injectHosts"},
        {DROP_IN, "{'sandbox': {'credentials': {'envVars': [{'name': 'A*', 'mode': 'deny'}]}}}", 1,
         "wildcard"},
        {DROP_IN, "{'sandbox': {'a\\u001b[2J': 1}}", 1, "a\\u001b[2J"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        install(cases[i].name, cases[i].text);

        const char *error = load(NULL);
        EXPECT(starts_with(error, fixture_format("%s:%d: ", cases[i].name, cases[i].line)) &&
                   strstr(error, fixture_quotes(cases[i].says)) && !strchr(error, '\n'),
               "%s gave: %s", cases[i].text, error);
    }
}

static void test_files_as_people_save_them_mean_the_same(void)
{
    static const struct {
        const char *name, *text;
    } cases[] = {
        {MAIN, "sandbox = { network = { allowedDomains = ['a.test', 'b.test:22']; }; };\n"},
        {MAIN, "\xef\xbb\xbf# f\xfcr\r\nsandbox : {\r\n network : {\r\n"
               "allowedDomains : ('B.Test.:22', 'A.TEST', 'a.test') } } // end"},
        {MAIN, "# old\rsandbox = { network = { allowedDomains = ['a.test', 'b.test:22']; }; };\r"},
        {MAIN, "/*\n@include 'absent'\n*/ permissions = { allow = ['WebFetch(domain:a.test)',\n"
               "'WebFetch(domain:b.test:22)']; };"},
        {DROP_IN, "\xef\xbb\xbf{'_comment': 1, '_comment': 2, 'env': {}, 'model': 'x', 'big': "
                  "99999999999999999999,\r\n'shell': null, 'approvalTimeout': 60.0, 'sandbox': "
                  "{'socatPath': 1, 'network': {'allowedDomains': ['a.test', 'b.test:22']}}}"},
    };
    const char *first = "", *digest = "";

    for (size_t i = 0; i < COUNT(cases); i++) {
        install(cases[i].name, cases[i].text);

        const char *error = load(i == 0 ? &first : &digest);
        EXPECT(!*error && (i == 0 || streq(digest, first)), "%s gave: %s", cases[i].text, error);
    }
    install(MAIN, "sandbox = {};");
    CU_ASSERT(!*load(&digest) && !streq(digest, first));
}

static void test_the_shipped_policy_cut_anywhere_is_refused_or_whole(void)
{
    const char *text = fixture_read(SOURCE_DIR "/managed/policy.conf"), *whole = "", *digest = "";

    fixture_enter();
    fixture_write(MAIN, text);
    CU_ASSERT_STRING_EQUAL(load(&whole), "");
    for (int length = 0; length < (int)strlen(text); length++) {
        fixture_write(MAIN, fixture_format("%.*s", length, text));
        EXPECT(*load(&digest) || streq(digest, whole), "cut at byte %d", length);
    }
}

static void test_drop_ins_and_profiles_apply_in_order(void)
{
    install(MAIN, "contact = 'main'; tmpSize = '1G'; workspaces = ['/a'];\n"
                  "profiles = ({ name = 'p'; groups = ['builders']; tmpSize = '3G'; },\n"
                  "  { name = 'q'; accounts = ['other']; contact = 'q'; workspaces = ['/q']; });");
    fixture_write("etc/policy.d/b.conf", fixture_quotes("@include 'parts/b'\ntmpSize = '2M';"));
    fixture_write("etc/parts/b", fixture_quotes("# part\ncontact = 'b';"));
    fixture_write("etc/policy.d/a.json", fixture_quotes("{'contact':'a','workspaces':['/b']}"));
    fixture_write("etc/policy.d/c.conf.bak", "not read");

    CLEANUP(settings_cache_freep) struct settings_cache *cache = fixture_cache();
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(freep) char *error = NULL;
    CU_ASSERT_EQUAL_FATAL(settings_cache_get(cache, NULL, false, &settings, &error), 0);
    CU_ASSERT_STRING_EQUAL(settings_string(settings, KEY_CONTACT), "b");
    CU_ASSERT_STRING_EQUAL(settings_list(settings, KEY_CONTACT).entries->source,
                           fixture_path("etc/parts/b"));
    CU_ASSERT_EQUAL(settings_list(settings, KEY_CONTACT).entries->line, 2);
    CU_ASSERT_EQUAL(settings_integer(settings, KEY_TMP_SIZE), INT64_C(3) << 30);
    CU_ASSERT_STRING_EQUAL(fixture_values(settings, KEY_WORKSPACES), "/a /b");
    CU_ASSERT_PTR_NOT_NULL(
        strstr(fixture_dump(policy_warnings(settings_cache_policy(cache))), "c.conf.bak"));

    fixture_write("etc/policy.d/b.conf", fixture_quotes("@include 'parts/b'\nshel = 1;"));
    CU_ASSERT(starts_with(load(NULL), "etc/policy.d/b.conf:2: "));
}

static void test_only_the_owner_may_be_able_to_write(void)
{
    static const char *const names[] = {MAIN,        "etc",           "etc/policy.d",
                                        DROP_IN,     "etc/parts/a",   "etc/parts",
                                        "elsewhere", "elsewhere/real"};

    install(DROP_IN, "{}");
    fixture_write(MAIN, "@include \"parts/a\"\n");
    fixture_write("etc/parts/a", "sandbox = {};");
    fixture_write("elsewhere/real", "{}");
    CU_ASSERT_EQUAL(symlink("../../elsewhere/real", "etc/policy.d/20.json"), 0);
    for (size_t i = 0; i < COUNT(names); i++) {
        CU_ASSERT_EQUAL(chmod(names[i], i % 2 ? 0775 : 01757), 0);
        EXPECT(strstr(load(NULL), "chmod go-w"), "%s", names[i]);
        CU_ASSERT_EQUAL(chmod(names[i], 0755), 0);
        if (geteuid() == 0) {
            CU_ASSERT_EQUAL(chown(names[i], fixture_account().uid, 0), 0);
            EXPECT(strstr(load(NULL), "chown root"), "%s", names[i]);
            CU_ASSERT_EQUAL(chown(names[i], 0, 0), 0);
        }
        CU_ASSERT_STRING_EQUAL(load(NULL), "");
    }
    CU_ASSERT_EQUAL(mkfifo("etc/policy.d/30.conf", 0644), 0);
    CU_ASSERT_PTR_NOT_NULL(strstr(load(NULL), "not a regular file"));
}

static const char *warnings(void)
{
    CLEANUP(policy_freep) struct policy *policy = NULL;

    CU_ASSERT_EQUAL_FATAL(policy_inspect(fixture_path("etc"), NULL, &policy), 0);
    CU_ASSERT_STRING_EQUAL(fixture_dump(policy_faults(policy)), "[]");
    return fixture_dump(policy_warnings(policy));
}

static void test_warnings(void)
{
    static const struct {
        const char *sandbox, *says;
    } cases[] = {
        {"excludedCommands = ['lpr *'];", "[]"},
        {"excludedCommands = ['git fetch'];", "git would obey"},
        {"excludedCommands = ['git fetch']; protectedPaths = {ownRepositories = 'protected';};",
         "[]"},
        {"protectedPaths = {ownRepositories = 'guarded';};", "is read as"},
        {"filesystem = {denyRead = ['**/.venv'];};", "hides a toolchain"},
        {"excludedCommands = ['lpr'];", "only the bare word"},
        {"excludedCommands = ['bash'];", "hands over a shell"},
        {"excludedCommands = ['/usr/bin/python3.11 *'];", "hands over a shell"},
        {"excludedCommands = ['*'];", "hands over a shell"},
        {"excludedCommands = ['npm:*'];", "hands over a shell"},
        {"excludedCommands = ['./deploy *'];", "can replace"},
        {"excludedCommands = ['unshare *'];", "does nothing"},
        {"excludedCommands = ['a && b'];", "does nothing"},
        {"network = { allowedDomains = ['a.test']; deniedDomains = ['A.test']; };", "a deny wins"},
        {"network = { allowManagedDomainsOnly = true; strictAllowlist = false; };", "does nothing"},
        {"filesystem = { denyRead = ['!a']; };", "does not negate"},
        {"filesystem = { denyRead = ['a']; disabled = true; };", "does nothing"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        install(MAIN, fixture_format("sandbox = { %s };", cases[i].sandbox));
        EXPECT(strstr(warnings(), cases[i].says), "%s gave %s", cases[i].sandbox, warnings());
    }
    fixture_write(MAIN, fixture_read(SOURCE_DIR "/managed/policy.conf"));
    CU_ASSERT_STRING_EQUAL(warnings(), "[]");
}

static void test_samples(void)
{
    install(MAIN, "sandbox = {};");
    fixture_write(DROP_IN, fixture_read(SAMPLES "org-managed.json"));
    CU_ASSERT_PTR_NOT_NULL(strstr(warnings(), "only the bare word"));

    fixture_write(DROP_IN, fixture_read(SAMPLES "invented-keys.json"));
    CU_ASSERT_PTR_NOT_NULL(strstr(load(NULL), ":3: unknown key \"deniedReadPaths\""));
    CU_ASSERT_PTR_NOT_NULL(
        strstr(load(NULL), ":3: sandbox.filesystem.denyWrite: \"${HOME}/.config\""));
    CU_ASSERT_PTR_NOT_NULL(strstr(load(NULL), ":4: unknown key \"policy\" in sandbox.network"));
}

static void test_a_candidate_takes_its_place_among_the_installed_files(void)
{
    CLEANUP(policy_freep) struct policy *before = NULL, *after = NULL;

    install("etc/policy.d/20.conf", "contact = 'old'; workspaces = ['/a', '/b'];");
    fixture_write("etc/policy.d/30.conf", fixture_quotes("tmpSize = '1G'; oops = 1;"));
    fixture_write("new", fixture_quotes("tmpSize = '5G'; workspaces = ['/b', '/c'];\n"
                                        "sandbox = { enabled = true; network = { parentProxy = "
                                        "'http://u:secret@p.test'; }; };"));
    CU_ASSERT_EQUAL(chmod("new", 0666), 0);
    CU_ASSERT_EQUAL_FATAL(policy_inspect(fixture_path("etc"), NULL, &before), 0);
    CU_ASSERT_EQUAL_FATAL(policy_inspect(fixture_path("etc"),
                                         &(struct policy_candidate){"new", "policy.d/20.conf"},
                                         &after),
                          0);
    CU_ASSERT_EQUAL(json_array_size(policy_faults(after)), 0);
    CU_ASSERT_PTR_NOT_NULL(strstr(fixture_dump(policy_warnings(after)), "oops"));

    json_auto_t *changes = changes_between(policy_rules(before), policy_rules(after));
    CU_ASSERT_STRING_EQUAL(fixture_dump(changes),
                           fixture_quotes("[{'key':'contact','removed':['old'],'added':[]},"
                                          "{'key':'workspaces','removed':['/a'],'added':['/c']},"
                                          "{'key':'sandbox.network.parentProxy','removed':[],"
                                          "'added':['http://***@p.test']}]"));
}

CU_TestInfo unit_tests[] = {
    {"each mistake is named with line and fix", test_each_mistake_is_named_with_line_and_fix},
    {"files as people save them mean the same", test_files_as_people_save_them_mean_the_same},
    {"the shipped policy cut anywhere is refused or whole",
     test_the_shipped_policy_cut_anywhere_is_refused_or_whole},
    {"drop-ins and profiles apply in order", test_drop_ins_and_profiles_apply_in_order},
    {"only the owner may be able to write", test_only_the_owner_may_be_able_to_write},
    {"warnings", test_warnings},
    {"samples", test_samples},
    {"a candidate takes its place among the installed files",
     test_a_candidate_takes_its_place_among_the_installed_files},
    CU_TEST_INFO_NULL,
};

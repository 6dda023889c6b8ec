/* Who may set what. The expectations are written out here, not taken from the table of keys. */
#include "tests/unit/managed/fixture.h"

enum who {
    NOBODY,
    NARROW,
    USER,
    PROJECT
};

/* `wide` and `narrow` are values; at least one differs from the default. */
static const struct row {
    const char *key;
    enum who who;
    const char *wide, *narrow;
    const char *feeds;
} rows[] = {
    {"workspaces", NOBODY, "['/srv/other']"},
    {"shell", NOBODY, "'/bin/dash'"},
    {"privateHome", NOBODY, "true", "false"},
    {"envScrub", NARROW, "false", "true"},
    {"onPolicyChange", NOBODY, "'drain'", "'kill'"},
    {"drainTimeout", NOBODY, "600", "5"},
    {"strays", NOBODY, "'report'", "'kill'"},
    {"tmpSize", NOBODY, "'9G'", "'1M'"},
    {"auditExec", NOBODY, "false", "true"},
    {"contact", NOBODY, "'someone'"},
    {"approvalTimeout", NOBODY, "900"},
    {"unlock.user", NOBODY, "['sandbox.excludedCommands']"},
    {"unlock.project", NOBODY, "['sandbox.filesystem.allowRead']"},
    {"sandbox.enabled", NOBODY, "false", "true"},
    {"sandbox.failIfUnavailable", NOBODY, "false", "true"},
    {"sandbox.bwrapPath", NOBODY, "'/opt/bwrap'"},
    {"sandbox.autoAllowBashIfSandboxed", NARROW, "true", "false"},
    {"sandbox.allowUnsandboxedCommands", USER, "true", "false"},
    {"sandbox.excludedCommands", USER, "['docker *']"},
    {"sandbox.allowNestedUserNamespaces", USER, "true", "false"},
    {"sandbox.enableWeakerNestedSandbox", PROJECT, "true", "false"},
    {"sandbox.ignoreViolations", PROJECT, "{'*':['a.test']}"},
    {"sandbox.devices", NOBODY, "['/dev/nvidia*']"},
    {"sandbox.protectedPaths.searchDepth", NOBODY, "0", "3"},
    {"sandbox.protectedPaths.reserveMissing", NOBODY, "false", "true"},
    {"sandbox.protectedPaths.allowGitConfig", NOBODY, "true", "false"},
    {"sandbox.filesystem.allowWrite", PROJECT, "['/srv/out']"},
    {"sandbox.filesystem.allowRead", PROJECT, "['/srv/in']"},
    {"sandbox.filesystem.denyWrite", NARROW, NULL, "['/srv/fixed']"},
    {"sandbox.filesystem.denyRead", NARROW, NULL, "['/srv/secret']"},
    {"sandbox.filesystem.allowManagedReadPathsOnly", NOBODY, "false", "true"},
    {"sandbox.filesystem.disabled", USER, "true", "false"},
    {"sandbox.network.allowedDomains", PROJECT, "['a.test']"},
    {"sandbox.network.deniedDomains", NARROW, NULL, "['b.test']"},
    {"sandbox.network.deniedResolvedAddresses", NARROW, NULL, "['192.0.2.0/24']"},
    {"sandbox.network.deniedDomainReasons", NARROW, NULL, "{'b.test':'no'}"},
    {"sandbox.network.allow", PROJECT, "[{'domain':['a.test']}]"},
    {"sandbox.network.allowRead", PROJECT, "[{'path':['a.test/b']}]"},
    {"sandbox.network.allowWrite", PROJECT, "[{'path':['a.test/b']}]"},
    {"sandbox.network.ask", NARROW, NULL, "[{'domain':['a.test']}]"},
    {"sandbox.network.askRead", NARROW, NULL, "[{'path':['a.test/b']}]"},
    {"sandbox.network.askWrite", NARROW, NULL, "[{'path':['a.test/b']}]"},
    {"sandbox.network.deny", NARROW, NULL, "[{'domain':['a.test']}]"},
    {"sandbox.network.denyRead", NARROW, NULL, "[{'path':['a.test/b']}]"},
    {"sandbox.network.denyWrite", NARROW, NULL, "[{'path':['a.test/b']}]"},
    {"sandbox.network.git", NOBODY, "[{'repository':'a.test/b'}]"},
    {"sandbox.network.presets", NOBODY, "[{'name':'go','host':'a.test'}]"},
    {"sandbox.network.stripResponseHeaders", NARROW, NULL, "['a']"},
    {"sandbox.network.allowManagedDomainsOnly", NOBODY, "false", "true"},
    {"sandbox.network.strictAllowlist", NOBODY, "false", "true"},
    {"sandbox.network.allowUnixSockets", USER, "['/run/a.sock']"},
    {"sandbox.network.allowAllUnixSockets", USER, "true", "false"},
    {"sandbox.network.blockUnixSockets", NARROW, "false", "true"},
    {"sandbox.network.hostPorts", USER, "[5432]"},
    {"sandbox.network.parentProxy", NOBODY, "'http://proxy.test:3128'"},
    {"sandbox.network.httpProxyPort", NOBODY, "3128"},
    {"sandbox.network.socksProxyPort", NOBODY, "1080"},
    {"sandbox.network.tlsTerminate", USER, "{'excludeDomains':['a.test']}"},
    {"sandbox.credentials.files", USER, "[{'path':'/a','mode':'mask','injectHosts':['a.test']}]",
     "[{'path':'/b','mode':'deny'}]"},
    {"sandbox.credentials.envVars", USER, "[{'name':'A','mode':'mask','injectHosts':['a.test']}]",
     "[{'name':'B','mode':'deny'}]"},
    {"sandbox.credentials.allowPlaintextInject", NOBODY, "true", "false"},
    {"auditFiles", NOBODY, "false", "true"},
    {"environment", NOBODY, "{'A':'b'}"},
    {"sandbox.allowDebugging", NOBODY, "true", "false"},
    {"sandbox.allowManagedExcludedCommandsOnly", NOBODY, "false", "true"},
    {"sandbox.protectedPaths.ownRepositories", NOBODY, "'protected'"},
    {"sandbox.protectedPaths.except", NOBODY, "['.vscode']"},
    {"sandbox.network.publishPorts", NOBODY, "[{'port':1,'hostPort':2}]"},
    {"sandbox.credentials.awsPairs", NOBODY, "[{'accessKeyIdVar':'A','secretAccessKeyVar':'B'}]"},
    {"sandbox.credentials.sigv4", NOBODY, "{'presigned':'passthrough'}"},
    {"sandbox.credentials.sshKeys", NOBODY, "[{'valueFile':'/a','knownHosts':'/b'}]"},
    {"limits.memory", NOBODY, "'9G'", "'512M'"},
    {"limits.cpu", NOBODY, "'400%'", "'50%'"},
    {"limits.processes", NOBODY, "9000", "100"},
    {"limits.disk", NOBODY, "'20G'", "'16M'"},
    {"tasks.max", NOBODY, "200", "2"},
    {"tasks.keep", NOBODY, "'14d'", "'1h'"},
    {"approvers", NOBODY, "['oncall']"},
    {"onApproval", NOBODY, "'/opt/tell'"},
    {"learn", NOBODY, "true", "false"},
    {"permissions.allow", PROJECT, "['WebFetch(domain:c.test)']", NULL,
     "sandbox.network.allowedDomains"},
    {"permissions.allow", PROJECT, "['Edit(//srv/e)']", NULL, "sandbox.filesystem.allowWrite"},
    {"permissions.allow", PROJECT, "['Read(//srv/r)']", NULL, "sandbox.filesystem.allowRead"},
    {"permissions.deny", NARROW, NULL, "['Bash(rm *)']"},
    {"permissions.deny", NARROW, NULL, "['Read(//srv/s)']", "sandbox.filesystem.denyRead"},
    {"permissions.deny", NARROW, NULL, "['Edit(//srv/f)']", "sandbox.filesystem.denyWrite"},
    {"permissions.deny", NARROW, NULL, "['WebFetch(domain:d.test)']",
     "sandbox.network.deniedDomains"},
    {"permissions.blockReadsOutsideWorkingDirectories", NARROW, "false", "true"},
    {"allowManagedPermissionRulesOnly", NOBODY, "false", "true"},
    {"permissions.ask", NARROW, NULL, "['Bash(git push *)']"},
    {"permissions.additionalDirectories", PROJECT, "['/srv/more']", NULL,
     "sandbox.filesystem.allowWrite"},
};

static const char *target(const struct row *row)
{
    return row->feeds ? row->feeds : row->key;
}

static void set(json_t *file, const char *dotted, const char *value)
{
    for (const char *dot; (dot = strchr(dotted, '.')); dotted = dot + 1) {
        const char *group = fixture_format("%.*s", (int)(dot - dotted), dotted);

        if (!json_object_get(file, group))
            json_object_set_new(file, group, json_object());
        file = json_object_get(file, group);
    }
    json_object_set_new(file, dotted, json_loads(fixture_quotes(value), JSON_DECODE_ANY, NULL));
}

static const char *file_with(const char *key, const char *value)
{
    json_auto_t *file = json_object();

    set(file, key, value);
    return fixture_dump(file);
}

static bool may_unlock(const struct row *row, enum scope scope)
{
    return row->who == PROJECT ||
           (row->who == USER && (scope == SCOPE_USER || scope == SCOPE_FLAG));
}

static const char *unlock_key(enum scope scope)
{
    return scope == SCOPE_USER || scope == SCOPE_FLAG ? "unlock.user" : "unlock.project";
}

/* A key's effective value. A refusal by name stands for the value that it refuses. */
static const char *outcome(const struct fixture_texts *texts, const struct row *row,
                           enum scope scope, bool *reported)
{
    const char *error;
    CLEANUP(settings_unrefp) struct settings *settings = fixture_try_merge(texts, &error);

    *reported = settings && fixture_ignored(settings, row->key, scope);
    EXPECT(settings, "%s: %s", row->key, error);
    return settings ? fixture_dump(settings_json(settings, key_find(target(row)))) : "refused";
}

static void check_value(const struct row *row, const char *value, enum scope scope,
                        const char *unlock, bool counts)
{
    struct fixture_texts texts = {{unlock}};
    bool reported;
    const char *before = outcome(&texts, row, scope, &reported);
    const char *wanted = outcome(&(struct fixture_texts){{file_with(row->key, value)}}, row,
                                 SCOPE_MANAGED, &reported);

    texts.json[scope] = file_with(row->key, value);

    const char *got = outcome(&texts, row, scope, &reported);
    EXPECT(streq(got, counts ? wanted : before), "%s = %s from %s under %s gave %s", row->key,
           value, scope_name(scope), unlock, got);
    EXPECT(reported == (!counts && !streq(wanted, before)),
           "%s = %s from %s under %s is reported wrongly", row->key, value, scope_name(scope),
           unlock);
}

static void test_every_key_has_a_row_that_managed_can_set(void)
{
    bool covered[KEY_COUNT + 1] = {false}, reported;

    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        const char *values[] = {row->wide, row->narrow};
        const char *fallback = outcome(&(struct fixture_texts){0}, row, SCOPE_MANAGED, &reported);
        bool differs = false;

        covered[key_find(row->key)] = true;
        for (size_t i = 0; i < COUNT(values); i++) {
            struct fixture_texts texts = {{values[i] ? file_with(row->key, values[i]) : NULL}};
            const char *got = outcome(&texts, row, SCOPE_MANAGED, &reported);
            const char *expected = values[i] ? fixture_quotes(values[i]) : "";

            /* The default denies stay, since these rules are not policy.conf's. */
            if (key_find(row->key) == KEY_CREDENTIAL_FILES)
                expected =
                    fixture_format("%.*s,%s", (int)strlen(expected) - 1, expected, fallback + 1);
            differs |= !streq(got, fallback);
            EXPECT(!values[i] || row->feeds || streq(got, expected), "%s gave %s", row->key, got);
        }
        EXPECT(differs, "%s never differs from its default", row->key);
    }
    for (enum key key = 0; key < KEY_COUNT; key++)
        EXPECT(covered[key] || key == KEY_EXPECT, "%s has no row", key_name(key));
}

/* The one key without a row: it tests the policy. */
static void test_expect_is_no_setting_of_an_account(void)
{
    static const struct row row = {"expect"};
    bool reported;
    const char *unset = outcome(&(struct fixture_texts){0}, &row, SCOPE_MANAGED, &reported), *error;

    for (enum scope scope = SCOPE_MANAGED; scope < SCOPE_DEFAULT; scope++) {
        struct fixture_texts texts = {0};

        texts.json[scope] = file_with(row.key, "[{'account':'a'}]");
        EXPECT(streq(outcome(&texts, &row, scope, &reported), unset), "%s", scope_name(scope));
    }
    EXPECT(!fixture_try_merge(&(struct fixture_texts){{file_with("unlock.user", "['expect']")}},
                              &error) &&
               strstr(error, "cannot be unlocked"),
           "%s", error);
}

static void test_every_key_from_every_scope(void)
{
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        for (enum scope scope = SCOPE_FLAG; scope < SCOPE_DEFAULT; scope++) {
            enum scope other = streq(unlock_key(scope), "unlock.user") ? SCOPE_PROJECT : SCOPE_USER;
            const char *named =
                file_with(unlock_key(scope),
                          fixture_format("['%s']", row->who == PROJECT
                                                       ? key_name(key_lock(key_find(target(row))))
                                                       : target(row)));
            /* With the daemon, a flag's file is a task's, which can only narrow. */
            bool opens = may_unlock(row, scope) && scope != SCOPE_FLAG;
            const struct {
                const char *policy;
                bool opens;
            } locks[] = {
                {"{}", false},
                {file_with(unlock_key(other), "['*']"), false},
                {file_with(unlock_key(scope), "['*']"), opens},
                {may_unlock(row, scope) ? named : "{}", opens},
            };
            const char *error;

            for (size_t i = 0; i < COUNT(locks); i++) {
                if (row->wide)
                    check_value(row, row->wide, scope, locks[i].policy, locks[i].opens);
                if (row->narrow)
                    check_value(row, row->narrow, scope, locks[i].policy, row->who != NOBODY);
            }
            if (!may_unlock(row, scope))
                EXPECT(!fixture_try_merge(&(struct fixture_texts){{named}}, &error) &&
                           strstr(error, "cannot be unlocked"),
                       "%s: %s", named, error);
        }
    }
}

static void test_a_narrow_switch_from_any_scope_wins(void)
{
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        if (key_table[key_find(row->key)].form.type != TYPE_BOOL)
            continue;
        for (enum scope scope = SCOPE_FLAG; scope < SCOPE_DEFAULT; scope++) {
            struct fixture_texts texts = {{file_with(row->key, row->wide)}};
            bool reported;

            texts.json[scope] = file_with(row->key, row->narrow);
            EXPECT(streq(outcome(&texts, row, scope, &reported),
                         row->who == NOBODY ? row->wide : row->narrow),
                   "%s from %s", row->key, scope_name(scope));
        }
    }
}

#define UNLOCKED "'unlock':{'user':['*'],'project':['*']}"

static void test_locks_that_beat_unlock(void)
{
    static const struct {
        const char *key, *value, *lock, *locked_value;
    } cases[] = {
        {"sandbox.network.allowRead", "['a.test']", "sandbox.network.allowManagedDomainsOnly",
         "true"},
        {"sandbox.network.allowedDomains", "['a.test']", "sandbox.network.allowManagedDomainsOnly",
         "true"},
        {"permissions.allow", "['WebFetch(domain:a.test)']",
         "sandbox.network.allowManagedDomainsOnly", "true"},
        {"sandbox.filesystem.allowRead", "['/a']", "sandbox.filesystem.allowManagedReadPathsOnly",
         "true"},
        {"permissions.allow", "['Read(//a)']", "sandbox.filesystem.allowManagedReadPathsOnly",
         "true"},
        {"sandbox.filesystem.disabled", "true", "sandbox.filesystem.denyRead", "['/a']"},
        {"sandbox.filesystem.disabled", "true", "permissions.deny", "['Edit(//a)']"},
        {"sandbox.filesystem.disabled", "true", "sandbox.credentials.files",
         "[{'path':'/a','mode':'deny'}]"},
        {"permissions.allow", "['Edit(//a)']", "allowManagedPermissionRulesOnly", "true"},
        {"sandbox.filesystem.disabled", "true", "permissions.blockReadsOutsideWorkingDirectories",
         "true"},
        {"sandbox.filesystem.disabled", "true", "envScrub", "true"},
        {"sandbox.excludedCommands", "['ls']", "envScrub", "true"},
        {"sandbox.allowUnsandboxedCommands", "true", "envScrub", "true"},
        {"sandbox.allowNestedUserNamespaces", "true", "envScrub", "true"},
        {"sandbox.allowNestedUserNamespaces", "true", "sandbox.allowNestedUserNamespaces", "false"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *policy = json_loads(fixture_quotes("{" UNLOCKED "}"), 0, NULL);
        struct fixture_texts texts = {
            {fixture_dump(policy), [SCOPE_USER] = file_with(cases[i].key, cases[i].value)}};
        CLEANUP(settings_unrefp) struct settings *open = fixture_merge(&texts);

        set(policy, cases[i].lock, cases[i].locked_value);
        texts.json[SCOPE_MANAGED] = fixture_dump(policy);

        CLEANUP(settings_unrefp) struct settings *locked = fixture_merge(&texts);
        CLEANUP(settings_unrefp)
        struct settings *alone =
            fixture_merge(&(struct fixture_texts){{texts.json[SCOPE_MANAGED]}});
        EXPECT(!fixture_ignored(open, cases[i].key, SCOPE_USER), "%s", cases[i].key);
        EXPECT(fixture_ignored(locked, cases[i].key, SCOPE_USER) &&
                   streq(settings_digest(locked), settings_digest(alone)),
               "%s under %s", cases[i].key, cases[i].lock);
    }
}

static void test_scrub_turns_off_managed_keys_too(void)
{
    static const char policy[] =
        "{'envScrub':false,'sandbox':{'excludedCommands':['ls'],'allowUnsandboxedCommands':true,"
        "'allowNestedUserNamespaces':true,'filesystem':{'disabled':true}}}";
    const struct fixture_texts ways[] = {
        {{policy}},
        {{policy}, .scrub = true},
        {{policy, [SCOPE_PROJECT] = "{'envScrub':true}"}},
    };

    for (size_t i = 0; i < COUNT(ways); i++) {
        CLEANUP(settings_unrefp) struct settings *settings = fixture_merge(&ways[i]);

        CU_ASSERT_EQUAL(settings_bool(settings, KEY_ENV_SCRUB), i > 0);
        CU_ASSERT_EQUAL(json_array_size(json_object_get(settings_report(settings), "weakened")),
                        i > 0 ? 0 : 4);
        CU_ASSERT_EQUAL(settings_removed_variables(settings)[0] != NULL, i > 0);
    }
}

static void test_a_project_file_widens_only_if_the_account_cannot_change_it(void)
{
    /* It must not earn trust by switching off what let the account write it. */
    static const char planted[] =
        "{'sandbox':{'network':{'allowedDomains':['a.test']},'allowNestedUserNamespaces':false,"
        "'filesystem':{'disabled':false}}}";
    static const struct {
        const char *policy, *root;
        bool widens;
    } cases[] = {
        {"", "/home/agent/work", true},
        {"", "/home/agent/work/clone", false},
        {"", "/srv/app", false},
        {",'workspaces':['/srv/*']", "/srv/app", true},
        {",'workspaces':['/srv/*','/srv']", "/srv/app", false},
        {",'permissions':{'additionalDirectories':['~']}", "/home/agent/work", false},
        {",'sandbox':{'filesystem':{'disabled':true}}", "/home/agent/work", false},
        {",'sandbox':{'allowNestedUserNamespaces':true}", "/home/agent/work", false},
        {",'sandbox':{'protectedPaths':{'reserveMissing':false}}", "/home/agent/work", false},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(settings_unrefp)
        struct settings *settings = fixture_merge(&(struct fixture_texts){
            {fixture_format("{" UNLOCKED "%s}", cases[i].policy), [SCOPE_PROJECT] = planted},
            .writable = true,
            .project_root = cases[i].root});

        EXPECT(settings_list(settings, KEY_ALLOWED_DOMAINS).count == cases[i].widens, "%s in %s",
               cases[i].policy, cases[i].root);
    }
}

static void test_a_user_by_choice_widens_what_managed_leaves_unset(void)
{
    CLEANUP(settings_unrefp)
    struct settings *settings = fixture_merge(&(struct fixture_texts){
        {"{'workspaces':['/srv'],'sandbox':{'network':{'allowedDomains':[]}}}",
         [SCOPE_FLAG] = "{'shell':'/bin/dash'}",
         [SCOPE_PROJECT] = "{'sandbox':{'filesystem':{'allowWrite':['/p']}}}",
         [SCOPE_USER] = ("{'shell':'/bin/zsh','unlock':{'project':['*']},'sandbox':{'filesystem':"
                         "{'allowWrite':['/u']},'network':{'allowedDomains':['a.test']}}}")},
        .own_workspace = "/srv/a[1]"});

    CU_ASSERT_STRING_EQUAL(fixture_values(settings, KEY_WORKSPACES), "/srv/a\\[1]");
    CU_ASSERT_STRING_EQUAL(fixture_values(settings, KEY_ALLOW_WRITE), "/u");
    CU_ASSERT_STRING_EQUAL(fixture_values(settings, KEY_ALLOWED_DOMAINS), "");
    CU_ASSERT_STRING_EQUAL(settings_string(settings, KEY_SHELL), "/bin/dash");
}

static unsigned seed = 20240229;

static bool one_in(unsigned n)
{
    seed = seed * 1103515245 + 12345;
    return (seed >> 16) % n == 0;
}

static json_t *random_file(unsigned rarity)
{
    json_t *file = json_object();

    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        const char *value = one_in(2) ? row->wide : row->narrow;

        if (value && one_in(rarity) && !(rarity > 3 && starts_with(row->key, "unlock.")))
            set(file, row->key, value);
    }
    return file;
}

static json_t *random_policy(bool unlocked[KEY_COUNT][SCOPE_DEFAULT])
{
    json_t *policy = random_file(8);
    const char *lists[SCOPE_DEFAULT] = {"", "", "", "", ""};

    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        for (enum scope scope = SCOPE_PROJECT; scope <= SCOPE_USER; scope++) {
            enum key lock = key_lock(key_find(target(row)));
            bool *open = unlocked[lock];

            if (!may_unlock(row, scope) || !one_in(4))
                continue;
            open[scope] = open[scope == SCOPE_USER ? SCOPE_USER : SCOPE_LOCAL] = true;
            lists[scope] = fixture_format("%s'%s',", lists[scope], key_name(lock));
        }
    }
    set(policy, "unlock.user", fixture_format("[%s null]", lists[SCOPE_USER]));
    set(policy, "unlock.project", fixture_format("[%s null]", lists[SCOPE_PROJECT]));
    return policy;
}

static bool has_entry(struct settings_list list, const struct settings_entry *entry)
{
    for (size_t i = 0; i < list.count; i++)
        if (json_equal(list.entries[i].json, entry->json))
            return true;
    return false;
}

static bool is_narrow_value(const struct row *row, const struct settings_entry *entry)
{
    return row->who != NOBODY && row->narrow &&
           (!row->wide || strstr(fixture_quotes(row->narrow), fixture_dump(entry->json)));
}

/* Whatever is new must narrow or be unlocked, and no restriction may be lost. */
static void compare(const struct settings *base, const struct settings *all, bool writable,
                    bool unlocked[KEY_COUNT][SCOPE_DEFAULT])
{
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        enum key key = key_find(target(row));
        struct settings_list before = settings_list(base, key), after = settings_list(all, key);

        for (size_t i = 0; i < after.count; i++) {
            const struct settings_entry *entry = &after.entries[i];
            bool in_project = entry->scope == SCOPE_LOCAL || entry->scope == SCOPE_PROJECT;

            EXPECT(has_entry(before, entry) || is_narrow_value(row, entry) ||
                       (entry->scope != SCOPE_DEFAULT && unlocked[key_lock(key)][entry->scope] &&
                        !(in_project && writable)),
                   "%s gained %s from %s", key_name(key), entry->value, entry->source);
        }
        for (size_t i = 0; i < before.count; i++)
            EXPECT(has_entry(after, &before.entries[i]) ||
                       (row->who != NOBODY &&
                        (!key_is_list(key) || !is_narrow_value(row, &before.entries[i]))),
                   "%s lost %s", key_name(key), before.entries[i].value);
    }
}

static void test_no_file_widens_beyond_the_policy_and_its_unlocks(void)
{
    int compared = 0;

    for (int round = 0; round < 600; round++) {
        bool unlocked[KEY_COUNT][SCOPE_DEFAULT] = {{false}};
        json_auto_t *policy = random_policy(unlocked);
        struct fixture_texts texts = {{fixture_dump(policy)}, .writable = one_in(2)};
        const char *error;
        CLEANUP(settings_unrefp) struct settings *base = fixture_try_merge(&texts, &error);

        for (enum scope scope = SCOPE_FLAG; scope < SCOPE_DEFAULT; scope++) {
            json_auto_t *file = random_file(3);

            texts.json[scope] = one_in(3) ? NULL : fixture_dump(file);
        }

        CLEANUP(settings_unrefp) struct settings *all = fixture_try_merge(&texts, &error);
        EXPECT(all, "round %d: %s", round, error);
        if (base && all) {
            compare(base, all, texts.writable, unlocked);
            compared++;
        }
    }
    CU_ASSERT(compared > 200);
}

CU_TestInfo unit_tests[] = {
    {"every key has a row that managed can set", test_every_key_has_a_row_that_managed_can_set},
    {"expect is no setting of an account", test_expect_is_no_setting_of_an_account},
    {"every key from every scope", test_every_key_from_every_scope},
    {"a narrow switch from any scope wins", test_a_narrow_switch_from_any_scope_wins},
    {"locks that beat unlock", test_locks_that_beat_unlock},
    {"scrub turns off managed keys too", test_scrub_turns_off_managed_keys_too},
    {"a project file widens only if the account cannot change it",
     test_a_project_file_widens_only_if_the_account_cannot_change_it},
    {"a user by choice widens what managed leaves unset",
     test_a_user_by_choice_widens_what_managed_leaves_unset},
    {"no file widens beyond the policy and its unlocks",
     test_no_file_widens_beyond_the_policy_and_its_unlocks},
    CU_TEST_INFO_NULL,
};

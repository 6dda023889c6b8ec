/* User and project files on disk: where they are found, when they are read, and what is refused. */
#include "tests/unit/managed/fixture.h"

#include <pthread.h>

#define USER_FILE "home/.claude/settings.json"
#define PROJECT "home/work/app"
#define PROJECT_FILE PROJECT "/.claude/settings.json"
#define DENY(domain) "{\"sandbox\":{\"network\":{\"deniedDomains\":[\"" domain "\"]}}}"
#define ALLOW "{\"sandbox\":{\"network\":{\"allowedDomains\":[\"a.test\"]}}}"
#define UNLOCKED "unlock = { user = [\"*\"]; project = [\"*\"]; };"

static struct settings_cache *cache;
static struct settings *settings;
static int forks;

static void start(const char *policy)
{
    settings_cache_free(cache);
    fixture_enter();
    fixture_write("etc/policy.conf", policy);
    fixture_write(PROJECT "/src/", NULL);
    cache = fixture_cache();
}

/* Gives the error, or a list's values. */
static const char *get(const char *cwd, enum key key)
{
    CLEANUP(freep) char *error = NULL;

    settings_unref(take_ptr(&settings));
    if (settings_cache_get(cache, cwd ? fixture_path(cwd) : NULL, false, &settings, &error) < 0)
        return fixture_format("error: %s", error + strlen(fixture_path("")));
    return fixture_values(settings, key);
}

static void count_fork(void)
{
    forks++;
}

static void test_a_warm_lookup_does_not_fork(void)
{
    start("sandbox = {};");
    fixture_write(USER_FILE, DENY("u.test"));
    fixture_write(PROJECT_FILE, DENY("p.test"));
    CU_ASSERT_EQUAL(pthread_atfork(count_fork, NULL, NULL), 0);
    CU_ASSERT_STRING_EQUAL(get(PROJECT "/src", KEY_DENIED_DOMAINS), "p.test u.test");
    CU_ASSERT_EQUAL(forks, 2);

    /* Files that were just written are read again until their times can be trusted. */
    CLEANUP(settings_unrefp) struct settings *first = settings_ref(settings);
    for (int tries = 0; tries < 100 && forks > 0; tries++) {
        usleep(30000);
        forks = 0;
        get(PROJECT, KEY_DENIED_DOMAINS);
        CU_ASSERT_PTR_EQUAL(settings, first);
    }
    CU_ASSERT_EQUAL(forks, 0);
    CU_ASSERT(policy_is_current(settings_cache_policy(cache)));
}

static void test_an_edit_applies_at_once(void)
{
    start("sandbox = {};");
    for (int i = 0; i < 10; i++) {
        fixture_write("etc/policy.d/a.json", fixture_format(DENY("m%d.test"), i));
        fixture_write(PROJECT "/.claude/settings.local.json", fixture_format(DENY("l%d.test"), i));
        fixture_write(USER_FILE, fixture_format(DENY("u%d.test"), i));
        CU_ASSERT_STRING_EQUAL(get(PROJECT, KEY_DENIED_DOMAINS),
                               fixture_format("m%d.test l%d.test u%d.test", i, i, i));
    }
    CU_ASSERT(remove("etc/policy.d/a.json") == 0 && remove(USER_FILE) == 0);
    CU_ASSERT_STRING_EQUAL(get(PROJECT, KEY_DENIED_DOMAINS), "l9.test");
    CU_ASSERT_EQUAL(chmod("etc/policy.conf", 0666), 0);
    CU_ASSERT_PTR_NOT_NULL(strstr(get(PROJECT, KEY_DENIED_DOMAINS), "writable by others"));
    CU_ASSERT_PTR_NULL(settings_cache_policy(cache));
    CU_ASSERT_EQUAL(chmod("etc/policy.conf", 0644), 0);
    CU_ASSERT_STRING_EQUAL(get(PROJECT, KEY_DENIED_DOMAINS), "l9.test");
}

static void test_the_project_root(void)
{
    start("sandbox = {};");
    fixture_write(USER_FILE, "{}");
    fixture_write("home/.git/", NULL);
    get(PROJECT "/src", KEY_DENY_READ);
    CU_ASSERT_PTR_NULL(settings_project_root(settings));

    fixture_write(PROJECT "/.git", "gitdir: elsewhere");
    fixture_write(PROJECT "/src/.claude/", NULL);
    get(PROJECT "/src", KEY_DENY_READ);
    CU_ASSERT_STRING_EQUAL(settings_project_root(settings), fixture_path(PROJECT));

    for (int i = 0; i < 40; i++) {
        const char *root = fixture_format("home/work/%d", i % 20);

        fixture_write(fixture_format("%s/.claude/settings.json", root),
                      fixture_format(DENY("p%d.test"), i % 20));
        CU_ASSERT_STRING_EQUAL(get(root, KEY_DENIED_DOMAINS), fixture_format("p%d.test", i % 20));
    }
}

static void test_a_reservation_is_no_file(void)
{
    start("sandbox = {};");
    fixture_write(USER_FILE "/", NULL);
    fixture_write(PROJECT_FILE "/", NULL);
    fixture_write(PROJECT "/.claude/settings.local.json", "\n");
    CU_ASSERT_STRING_EQUAL(get(PROJECT, KEY_DENY_READ), "");
    fixture_write(PROJECT_FILE "/x", "");
    CU_ASSERT_PTR_NOT_NULL(strstr(get(PROJECT, KEY_DENY_READ), "not a regular file"));
}

static const char *repeat(const char *text, size_t count)
{
    CLEANUP(freep) char *all = calloc(count + 1, strlen(text));

    for (char *out = all; count > 0; count--)
        out = stpcpy(out, text);
    return fixture_format("%s", all);
}

static const char *with_project_file(const char *text)
{
    fixture_write(PROJECT_FILE, fixture_quotes(text));
    return get(PROJECT, KEY_ALLOWED_DOMAINS);
}

static void test_limits(void)
{
    start("sandbox = {};");
    for (size_t over = 0; over < 2; over++) {
        const char *cases[][2] = {
            {fixture_format("{}%s", repeat(" ", (1 << 20) - 2 + over)), "1 MiB"},
            {fixture_format("{'a':%s%s}", repeat("[", 31 + over), repeat("]", 31 + over)), "32"},
            {fixture_format("{'permissions':{'deny':[%s'Read(a)']}}",
                            repeat("'Read(b)',", 9999 + over)),
             "10,000"},
        };

        for (size_t i = 0; i < COUNT(cases); i++) {
            const char *result = with_project_file(cases[i][0]);

            EXPECT(over ? strstr(result, cases[i][1]) != NULL : !*result, "%s: %s", cases[i][1],
                   result);
        }
    }
    CU_ASSERT_PTR_NOT_NULL(strstr(with_project_file(repeat("[", 500000)), "deeper than 32"));
    CU_ASSERT_PTR_NOT_NULL(strstr(
        with_project_file(fixture_format("{%s'a':0}", repeat("'a':0,", 100000))), "1,000 keys"));
}

static void test_a_broken_file_refuses_only_where_it_applies(void)
{
    start("sandbox = {};");
    CU_ASSERT(starts_with(with_project_file("{\n'sandbox'"), "error: " PROJECT_FILE ":2: "));
    CU_ASSERT_PTR_NOT_NULL(settings_cache_policy(cache));
    CU_ASSERT_STRING_EQUAL(get("home/work", KEY_DENY_READ), "");
    CU_ASSERT_PTR_NOT_NULL(
        strstr(with_project_file("{'sandbox':{'filesystem':{'denyRead':'a'}}}"), "not a list"));

    /* A mistake in what could only have widened, or in an unknown key, is reported instead. */
    CU_ASSERT_STRING_EQUAL(
        with_project_file("{'sandbox':{'new':1,'network':{'allowedDomains':['http://a']}}}"), "");
    CU_ASSERT_PTR_NOT_NULL(fixture_ignored(settings, "sandbox.new", SCOPE_PROJECT));
    CU_ASSERT_PTR_NOT_NULL(
        fixture_ignored(settings, "sandbox.network.allowedDomains", SCOPE_PROJECT));
}

static const char *through_link(const char *target)
{
    remove(USER_FILE);
    CU_ASSERT_EQUAL(symlink(target, USER_FILE), 0);
    return get(NULL, KEY_DENIED_DOMAINS);
}

static void test_special_files_neither_hang_nor_leak(void)
{
    start("sandbox = {};");
    fixture_write("home/.claude/", NULL);
    CU_ASSERT_EQUAL(mkfifo(USER_FILE, 0666), 0);
    CU_ASSERT_PTR_NOT_NULL(strstr(get(NULL, KEY_DENY_READ), "not a regular file"));
    CU_ASSERT_PTR_NOT_NULL(strstr(through_link("/dev/zero"), "not a regular file"));
    CU_ASSERT_PTR_NOT_NULL(strstr(through_link("settings.json"), "symbolic links"));

    fixture_write("home/token", "hunter2 = hunter2");
    CU_ASSERT_PTR_NOT_NULL(strstr(through_link("../token"), "not valid JSON"));
    CU_ASSERT(!strstr(through_link("../token"), "hunter"));
    fixture_write("home/dotfiles", DENY("mine.test"));
    CU_ASSERT_STRING_EQUAL(through_link("../dotfiles"), "mine.test");
    if (geteuid() != 0)
        return;

    fixture_write("theirs", DENY("theirs.test"));
    CU_ASSERT_EQUAL(chmod("theirs", 0600), 0);
    CU_ASSERT_PTR_NOT_NULL(strstr(through_link("../../theirs"), "Permission denied"));
    CU_ASSERT(chmod("theirs", 0644) == 0 && chown("theirs", 1, 1) == 0);
    CU_ASSERT_PTR_NOT_NULL(strstr(through_link("../../theirs"), "another user's file"));
}

static void test_which_files_may_widen(void)
{
    start(UNLOCKED);
    fixture_write(PROJECT_FILE, ALLOW);
    CU_ASSERT_STRING_EQUAL(get(PROJECT, KEY_ALLOWED_DOMAINS), "");
    fixture_write("home/work/.claude/settings.json", ALLOW);
    CU_ASSERT_STRING_EQUAL(get("home/work", KEY_ALLOWED_DOMAINS), "a.test");
    CU_ASSERT_EQUAL(link("home/work/.claude/settings.json", "home/work/alias"), 0);
    CU_ASSERT_STRING_EQUAL(get("home/work", KEY_ALLOWED_DOMAINS), "");

    fixture_write(USER_FILE, ALLOW);
    CU_ASSERT_STRING_EQUAL(get(NULL, KEY_ALLOWED_DOMAINS), "a.test");
    through_link("../work/app/.claude/settings.json");
    CU_ASSERT_STRING_EQUAL(get(NULL, KEY_ALLOWED_DOMAINS), "");
    if (geteuid() != 0)
        return;

    fixture_write("srv/app/.claude/settings.json", ALLOW);
    CU_ASSERT_STRING_EQUAL(get("srv/app", KEY_ALLOWED_DOMAINS), "a.test");
    CU_ASSERT_EQUAL(chmod("srv", 0777), 0);
    CU_ASSERT_STRING_EQUAL(get("srv/app", KEY_ALLOWED_DOMAINS), "");
}

static void test_the_cloned_project_sample(void)
{
    static const char *const ignored[] = {
        "permissions.allow",
        "sandbox.enabled",
        "sandbox.allowNestedUserNamespaces",
        "sandbox.excludedCommands",
        "sandbox.filesystem.disabled",
        "sandbox.filesystem.allowWrite",
        "sandbox.filesystem.allowRead",
        "sandbox.network.allowedDomains",
    };

    start("sandbox = {};");
    fixture_write(PROJECT_FILE,
                  fixture_read(SOURCE_DIR "/tests/unit/managed/samples/cloned-project.json"));
    CU_ASSERT_STRING_EQUAL(get(PROJECT, KEY_DENY_WRITE), fixture_path(PROJECT "/migrations"));
    CU_ASSERT_STRING_EQUAL(get(PROJECT, KEY_DENIED_DOMAINS), "telemetry.example.com");
    CU_ASSERT_EQUAL(json_object_size(json_object_get(settings_report(settings), "sources")), 2);
    for (size_t i = 0; i < COUNT(ignored); i++)
        EXPECT(fixture_ignored(settings, ignored[i], SCOPE_PROJECT), "%s", ignored[i]);
}

static void test_a_user_by_choice_needs_no_policy(void)
{
    start(NULL);
    CU_ASSERT_PTR_NOT_NULL(strstr(get(NULL, KEY_WORKSPACES), "No such file"));
    settings_cache_free(cache);
    cache = settings_cache_new(&(struct settings_cache_options){
        fixture_path("etc"), fixture_account(), fixture_path("home/flag"), "/srv"});
    CU_ASSERT_PTR_NOT_NULL_FATAL(cache);
    CU_ASSERT(starts_with(get(NULL, KEY_WORKSPACES), "error: home/flag: No such file"));
    fixture_write("home/flag", ALLOW);
    CU_ASSERT_STRING_EQUAL(get(NULL, KEY_ALLOWED_DOMAINS), "a.test");
    fixture_write(
        "home/flag",
        fixture_quotes(
            "{'network':{'allowedDomains':['srt.test']},"
            "'filesystem':{'allowWrite':['out']},'mandatoryDenySearchDepth':3,'allowPty':true}"));
    CU_ASSERT_STRING_EQUAL(get(NULL, KEY_ALLOWED_DOMAINS), "srt.test");
    CU_ASSERT_STRING_EQUAL(get(NULL, KEY_ALLOW_WRITE), "/srv/out");
    CU_ASSERT_STRING_EQUAL(get(NULL, KEY_SEARCH_DEPTH), "3");
    fixture_write("etc/policy.conf", "oops");
    CU_ASSERT(starts_with(get(NULL, KEY_WORKSPACES), "error: etc/policy.conf:1: "));
}

/* Gives how many of them had to be read. It holds their settings if `held` is not NULL. */
static int visit_projects(const char *name, int count, struct settings **held)
{
    int before = forks;

    for (int i = 0; i < count; i++) {
        CU_ASSERT_STRING_EQUAL(get(fixture_format("home/%s%d", name, i), KEY_DENIED_DOMAINS),
                               "p.test");
        if (held)
            held[i] = settings_ref(settings);
    }
    return forks - before;
}

static void test_projects_with_commands_are_not_read_again(void)
{
    struct settings *held[40];

    start("sandbox = {};");
    for (int i = 0; i < 40; i++) {
        fixture_write(fixture_format("home/busy%d/.claude/settings.json", i), DENY("p.test"));
        fixture_write(fixture_format("home/idle%d/.claude/settings.json", i), DENY("p.test"));
    }
    CU_ASSERT_EQUAL(visit_projects("busy", 40, held), 40);
    for (int tries = 0; tries < 100 && visit_projects("busy", 40, NULL) > 0; tries++)
        usleep(30000);
    CU_ASSERT_EQUAL(visit_projects("idle", 40, NULL), 40);
    CU_ASSERT_EQUAL(visit_projects("busy", 40, NULL), 0);
    CU_ASSERT_EQUAL(visit_projects("idle", 40, NULL), 40);
    for (size_t i = 0; i < COUNT(held); i++)
        settings_unref(held[i]);
}

/* The boundary's settings have no project, though the policy may unlock keys for one. */
static void test_a_broken_file_is_outlived_with_and_without_a_project(void)
{
    static const char *const places[] = {NULL, PROJECT};

    for (size_t i = 0; i < COUNT(places); i++) {
        CLEANUP(settings_unrefp) struct settings *running = NULL;

        start(UNLOCKED);
        fixture_write(USER_FILE, DENY("u.test"));
        fixture_write(PROJECT_FILE, "{}");
        CU_ASSERT_STRING_EQUAL(get(places[i], KEY_DENIED_DOMAINS), "u.test");
        running = settings_ref(settings);
        fixture_write(USER_FILE, "{");
        fixture_write("etc/policy.conf",
                      UNLOCKED "sandbox = { network = { deniedDomains = [\"m.test\"]; }; };");
        CU_ASSERT(starts_with(get(places[i], KEY_DENIED_DOMAINS), "error: "));
        CU_ASSERT_EQUAL(settings_cache_follow(cache, running, false, &running), 0);
        CU_ASSERT_STRING_EQUAL(fixture_values(running, KEY_DENIED_DOMAINS), "m.test u.test");
    }
}

CU_TestInfo unit_tests[] = {
    {"a broken file is outlived with and without a project",
     test_a_broken_file_is_outlived_with_and_without_a_project},
    {"a warm look-up does not fork", test_a_warm_lookup_does_not_fork},
    {"projects with commands are not read again", test_projects_with_commands_are_not_read_again},
    {"an edit applies at once", test_an_edit_applies_at_once},
    {"the project root", test_the_project_root},
    {"a reservation is no file", test_a_reservation_is_no_file},
    {"limits", test_limits},
    {"a broken file refuses only where it applies",
     test_a_broken_file_refuses_only_where_it_applies},
    {"special files neither hang nor leak", test_special_files_neither_hang_nor_leak},
    {"which files may widen", test_which_files_may_widen},
    {"the cloned project sample", test_the_cloned_project_sample},
    {"a user by choice needs no policy", test_a_user_by_choice_needs_no_policy},
    CU_TEST_INFO_NULL,
};

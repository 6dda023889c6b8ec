/* The ceiling's decisions, one by one: on a host, a second mechanism can cover for a wrong one. */
#include "agent/root/mounts/ceiling.h"

#include "tests/unit/unit.h"

#define OPENS (GRANT_READ | GRANT_LIFTS)
#define WRITES (OPENS | GRANT_WRITE)

/* None of these paths exists, so each leads to itself. */
static const struct {
    unsigned flags;
    const char *path, *rest;
} rows[] = {
    {GRANT_READ, "/"},
    {GRANT_AFRESH, "/tmp"},
    {OPENS | GRANT_SOCKET, "/none/open.sock"},
    {WRITES, "/none/work"},
    {DENY_WRITE, "/none/work/locked"},
    {WRITES, "/none/work/locked/below"},
    {DENY_READ, "/none/work/hidden"},
    {OPENS, "/none/work/hidden/shown"},
    {GRANT_MASK, "/none/work/hidden/token"},
    {GRANT_MASK, "/none/token"},
    {DENY_READ | DENY_OPENING, "/none/sealed"},
    {WRITES, "/none/sealed/below"},
    {WRITES, "/none/sealed", "/*"},
    {OPENS, "/none/both"},
    {DENY_READ, "/none/both"},
    {WRITES, "/none/wild", "/*/build"},
    {WRITES, "/none/wild", "/**/out/*.o"},
    {DENY_READ, "/none/wild/secret"},
};
static struct wire_message rules;
static struct file_ceiling ceiling = {.rules = &rules};

static void build(void)
{
    wire_clear(&rules);
    for (size_t i = 0; i < COUNT(rows); i++) {
        wire_add_format(&rules, POLICY_FILE_RULE, "%x%s", rows[i].flags, rows[i].path);
        wire_add(&rules, POLICY_FILE_RULE, rows[i].rest ? rows[i].rest : "");
    }
    ceiling_build(&ceiling);
}

static bool allows(enum operation_kind kind, unsigned flags, const char *path)
{
    return ceiling_allows(&ceiling, &(struct file_operation){kind, flags, .path = path});
}

static void test_grants_follow_the_rules(void)
{
    static const struct {
        const char *path;
        unsigned grants;
    } cases[] = {
        {"/none", GRANT_READ},
        {"/none/workshop", GRANT_READ},
        {"/none/work/a/b", GRANT_READ | GRANT_WRITE},
        {"/none/work/locked/below/a", GRANT_READ},
        {"/none/work/hidden/a", 0},
        {"/none/work/hidden/shown/a", GRANT_READ | GRANT_WRITE},
        {"/none/work/hidden/token", 0},
        {"/none/token", GRANT_MASK},
        {"/none/sealed/below", 0},
        {"/none/both", 0},
        {"/none/wild/a/build/b", GRANT_READ | GRANT_WRITE},
        {"/none/wild/a/b/build", GRANT_READ},
        {"/none/wild/a/builds", GRANT_READ},
        {"/none/wild/out/a.o", GRANT_READ | GRANT_WRITE},
        {"/none/wild/a/b/out/a.o", GRANT_READ | GRANT_WRITE},
        {"/none/wild/a/out/b/a.o", GRANT_READ},
        {"/none/wild/secret/build", 0},
        {"/tmp/file", 0},
    };

    build();
    for (size_t i = 0; i < COUNT(cases); i++) {
        unsigned grants =
            ceiling_grants(&ceiling, cases[i].path) & (GRANT_READ | GRANT_WRITE | GRANT_MASK);

        CU_assertImplementation(grants == cases[i].grants, __LINE__, cases[i].path, __FILE__, "",
                                CU_FALSE);
    }
}

static unsigned limit(unsigned granted, unsigned asked)
{
    return ceiling_limit_terms(&(struct file_ceiling){.flags = granted}, asked);
}

static void test_of_the_sandboxs_own_files_only_the_temporary_are_writable(void)
{
    build();
    CU_ASSERT(allows(OPERATION_WRITE, FILE_OWN, "/tmp/file"));
    CU_ASSERT(allows(OPERATION_SHOW, FILE_OWN, "/run/file"));
    CU_ASSERT_FALSE(allows(OPERATION_WRITE, FILE_OWN, "/run/file"));
    CU_ASSERT_FALSE(allows(OPERATION_WRITE, 0, "/tmp/file"));
}

static void test_each_term_needs_its_own_flag(void)
{
    const unsigned all = START_NESTING | START_DEBUGGING | START_ALL_SOCKETS;

    CU_ASSERT_EQUAL(limit(CEILING_NEW_SOCKETS, all), 0);
    CU_ASSERT_EQUAL(limit(CEILING_NEW_SOCKETS | CEILING_NESTING, all), START_NESTING);
    CU_ASSERT_EQUAL(limit(CEILING_NEW_SOCKETS | CEILING_DEBUGGING, all), START_DEBUGGING);
    CU_ASSERT_EQUAL(limit(CEILING_NEW_SOCKETS | CEILING_ALL_SOCKETS, all), START_ALL_SOCKETS);
}

static void test_new_sockets_are_blocked_if_either_side_says_so(void)
{
    CU_ASSERT_EQUAL(limit(CEILING_NEW_SOCKETS, 0), 0);
    CU_ASSERT_EQUAL(limit(CEILING_NEW_SOCKETS, START_BLOCK_UNIX), START_BLOCK_UNIX);
    CU_ASSERT_EQUAL(limit(0, 0), START_BLOCK_UNIX);
}

static void test_a_socket_path_needs_a_grant(void)
{
    build();
    CU_ASSERT(ceiling_allows_sockets(&ceiling, "/none/open.sock"));
    CU_ASSERT(ceiling_allows_sockets(&ceiling, "/none/work/project"));
    CU_ASSERT(ceiling_allows_sockets(&ceiling, "/run/own"));
    CU_ASSERT_FALSE(ceiling_allows_sockets(&ceiling, "/"));
    CU_ASSERT_FALSE(ceiling_allows_sockets(&ceiling, "/none"));
    CU_ASSERT_FALSE(ceiling_allows_sockets(&ceiling, "/none/work/../srv"));
}

CU_TestInfo unit_tests[] = {
    {"grants follow the rules", test_grants_follow_the_rules},
    {"of the sandbox's own files, only the temporary are writable",
     test_of_the_sandboxs_own_files_only_the_temporary_are_writable},
    {"each term needs its own flag", test_each_term_needs_its_own_flag},
    {"new sockets are blocked if either side says so",
     test_new_sockets_are_blocked_if_either_side_says_so},
    {"a socket path needs a grant", test_a_socket_path_needs_a_grant},
    CU_TEST_INFO_NULL,
};

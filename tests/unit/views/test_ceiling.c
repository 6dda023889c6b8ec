/* The ceiling's decisions, one by one: on a host, a second mechanism can cover for a wrong one. */
#include "agent/root/mounts/ceiling.h"

#include "tests/unit/unit.h"

/* In the order of operations_sort(). */
static struct file_operation entries[] = {
    {OPERATION_NONE, GRANT_READ, .path = "/"},
    {OPERATION_NONE, GRANT_READ | GRANT_SOCKET, .path = "/srv/open.sock"},
    {OPERATION_NONE, FILE_OWN | GRANT_READ | GRANT_WRITE, .path = "/tmp"},
    {OPERATION_HIDE, FILE_OWN, .path = "/tmp/hidden"},
    {OPERATION_READ_ONLY, FILE_OWN | GRANT_READ, .path = "/tmp/locked"},
    {OPERATION_NONE, GRANT_READ | GRANT_WRITE, .path = "/work"},
};
static const struct file_ceiling ceiling = {.table = {entries, COUNT(entries)}};

static bool allows(enum operation_kind kind, unsigned flags, const char *path)
{
    return ceiling_allows(&ceiling, &(struct file_operation){kind, flags, .path = path});
}

static unsigned limit(unsigned granted, unsigned asked)
{
    return ceiling_limit_terms(&(struct file_ceiling){.flags = granted}, asked);
}

static void test_the_sandboxs_own_files_need_their_own_grant(void)
{
    CU_ASSERT(allows(OPERATION_WRITE, FILE_OWN, "/tmp/file"));
    CU_ASSERT(allows(OPERATION_SHOW, FILE_OWN, "/tmp/locked/file"));
    CU_ASSERT_FALSE(allows(OPERATION_WRITE, FILE_OWN, "/tmp/locked/file"));
    CU_ASSERT_FALSE(allows(OPERATION_SHOW, FILE_OWN, "/tmp/hidden/file"));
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
    CU_ASSERT(ceiling_allows_sockets(&ceiling, "/srv/open.sock"));
    CU_ASSERT(ceiling_allows_sockets(&ceiling, "/work/project"));
    CU_ASSERT(ceiling_allows_sockets(&ceiling, "/run/own"));
    CU_ASSERT_FALSE(ceiling_allows_sockets(&ceiling, "/"));
    CU_ASSERT_FALSE(ceiling_allows_sockets(&ceiling, "/srv"));
    CU_ASSERT_FALSE(ceiling_allows_sockets(&ceiling, "/work/../srv"));
}

CU_TestInfo unit_tests[] = {
    {"the sandbox's own files need their own grant",
     test_the_sandboxs_own_files_need_their_own_grant},
    {"each term needs its own flag", test_each_term_needs_its_own_flag},
    {"new sockets are blocked if either side says so",
     test_new_sockets_are_blocked_if_either_side_says_so},
    {"a socket path needs a grant", test_a_socket_path_needs_a_grant},
    CU_TEST_INFO_NULL,
};

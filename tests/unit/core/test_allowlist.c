#include "agent/lib/allowlist.h"
#include "agent/lib/process.h"
#include "tests/unit/unit.h"

/* A filter is for good, so each case has a child. It leaves by the bare call, past any sanitizer.
 */
static int status_of(bool (*passes)(void))
{
    pid_t child = fork();
    int status = -1;

    if (child == 0)
        syscall(SYS_exit_group, !passes());
    waitpid(child, &status, 0);
    return status;
}

static bool is_refused(long result)
{
    return result == -1 && errno == ENOSYS;
}

static bool only_listed_calls_work(void)
{
    pid_t parent = getppid();

    return syscall(SYS_getpgid, 0) >= 0 &&
           ALLOWLIST_LOAD(SYS_getpid, SYS_gettid, SYS_getppid) == 0 && syscall(SYS_getpid) > 0 &&
           syscall(SYS_gettid) > 0 && syscall(SYS_getppid) == parent &&
           is_refused(syscall(SYS_getpgid, 0)) && is_refused(syscall(SYS_execve, "", NULL, NULL));
}

static bool an_empty_list_leaves_the_exit(void)
{
    return allowlist_load(NULL, 0) == 0 && is_refused(syscall(SYS_getpid));
}

static bool a_long_list_loads_nothing(void)
{
    static const int calls[100];

    return allowlist_load(calls, COUNT(calls)) == -E2BIG && syscall(SYS_getpid) > 0;
}

#ifdef __x86_64__
/* On i386 this number is getpid's, and on x86-64 writev's. */
static long call_20_as_i386(void)
{
    long result = 20;

    __asm__ volatile("int $0x80" : "+a"(result) : : "memory", "r8", "r9", "r10", "r11");
    return result;
}

static bool has_i386(void)
{
    return call_20_as_i386() == getpid();
}

static bool another_abi_is_refused(void)
{
    return ALLOWLIST_LOAD(SYS_writev) == 0 && call_20_as_i386() == -ENOSYS;
}
#endif

static void test_lists(void)
{
    CU_ASSERT_EQUAL(status_of(only_listed_calls_work), 0);
    CU_ASSERT_EQUAL(status_of(an_empty_list_leaves_the_exit), 0);
    CU_ASSERT_EQUAL(status_of(a_long_list_loads_nothing), 0);
#ifdef __x86_64__
    if (status_of(has_i386) == 0)
        CU_ASSERT_EQUAL(status_of(another_abi_is_refused), 0);
#endif
}

CU_TestInfo unit_tests[] = {
    {"only the listed calls of the own ABI work", test_lists},
    CU_TEST_INFO_NULL,
};

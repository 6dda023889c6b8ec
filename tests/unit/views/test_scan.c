#include "agent/lib/cleanup.h"
#include "agent/root/mounts/scan.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

struct seen {
    pid_t young;
    unsigned young_visits, own_visits, restarts;
};

static int visit(pid_t pid, void *data)
{
    struct seen *seen = data;

    seen->young_visits += pid == seen->young;
    seen->own_visits += pid == getpid();
    return 0;
}

static void restart(void *data)
{
    ((struct seen *)data)->restarts++;
}

static void pass_pids(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        pid_t child = fork();

        if (child == 0)
            _exit(0);
        waitpid(child, NULL, 0);
    }
}

static void only_new_processes_are_visited(void)
{
    static const unsigned bursts[] = {0, 20, 300};
    CLEANUP(closep) int proc = open("/proc", O_PATH | O_CLOEXEC);

    for (size_t i = 0; i < COUNT(bursts); i++) {
        struct scan scan = {0};
        struct seen seen = {0};
        pid_t before;

        CU_ASSERT_EQUAL(scan_processes(&scan, proc, restart, visit, &seen), 0);
        CU_ASSERT(seen.own_visits == 1 && seen.restarts == 1);
        scan.due_at = UINT64_MAX;
        scan.marked_at = UINT64_MAX / 2;
        before = scan.last_pid;
        seen = (struct seen){fork()};
        CU_ASSERT_FATAL(seen.young >= 0);
        if (seen.young == 0)
            _exit(pause());
        pass_pids(bursts[i]);

        CU_ASSERT_EQUAL(scan_processes(&scan, proc, restart, visit, &seen), 0);
        CU_ASSERT_EQUAL(seen.young_visits, 1);
        /* All are visited again only when the kernel's numbers have wrapped. */
        CU_ASSERT_EQUAL(seen.restarts, scan.last_pid < before);
        CU_ASSERT(seen.restarts == 1 || seen.own_visits == 0 || getpid() > before);
        kill(seen.young, SIGKILL);
        waitpid(seen.young, NULL, 0);
    }
}

/* On a slow or crowded host, the look at every process is many seconds away. */
static void a_young_process_is_visited_again_each_second(void)
{
    static const unsigned expected[] = {1, 1, 0};
    CLEANUP(closep) int proc = open("/proc", O_PATH | O_CLOEXEC);
    struct scan scan = {0};
    struct seen seen = {0};
    pid_t young;

    CU_ASSERT_EQUAL(scan_processes(&scan, proc, restart, visit, &seen), 0);
    young = fork();
    CU_ASSERT_FATAL(young >= 0);
    if (young == 0)
        _exit(pause());
    scan.due_at = UINT64_MAX;
    CU_ASSERT_EQUAL(scan_processes(&scan, proc, restart, visit, &seen), 0);
    for (size_t second = 0; second < COUNT(expected); second++) {
        seen = (struct seen){young, .restarts = seen.restarts};
        scan.marked_at = 0;
        CU_ASSERT_EQUAL(scan_processes(&scan, proc, restart, visit, &seen), 0);
        CU_ASSERT(seen.young_visits == expected[second] || seen.restarts > 1);
    }
    kill(young, SIGKILL);
    waitpid(young, NULL, 0);
}

CU_TestInfo unit_tests[] = {
    {"a young process is visited again each second", a_young_process_is_visited_again_each_second},
    {"only new processes are visited, however many", only_new_processes_are_visited},
    CU_TEST_INFO_NULL,
};

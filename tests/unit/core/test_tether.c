#include "agent/lib/process.h"
#include "agent/limit/tether.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

static unsigned long long filters_of(pid_t pid)
{
    char path[32], status[4096] = "";

    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    process_read(AT_FDCWD, path, status, sizeof(status));
    return process_field(status, "Seccomp_filters", 10, 0);
}

/* A plain folder stands for the group, so the stand-in's move leaves its id there. */
static void the_stand_in_reports_signals_from_under_a_filter(void)
{
    char group[] = "/tmp/paddock-test-XXXXXX", id[16] = "", number = 0;
    CLEANUP(closep) int folder = open(must(mkdtemp(group)), O_PATH | O_CLOEXEC);
    CLEANUP(closep) int channel = -1, pidfd = -1;
    pid_t stand_in;

    CU_ASSERT(tether_leave(group) < 0);
    closep(&(int){openat(folder, "cgroup.procs", O_WRONLY | O_CREAT | O_CLOEXEC, 0600)});
    channel = tether_leave(group);
    process_read(folder, "cgroup.procs", id, sizeof(id));
    unlinkat(folder, "cgroup.procs", 0);
    rmdir(group);
    stand_in = (pid_t)strtol(id, NULL, 10);
    pidfd = (int)syscall(SYS_pidfd_open, stand_in, 0);
    CU_ASSERT_FATAL(channel >= 0 && pidfd >= 0);

    CU_ASSERT_EQUAL(filters_of(stand_in), filters_of(getpid()) + 1);
    CU_ASSERT(syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0) == 0);
    CU_ASSERT(read(channel, &number, 1) == 1 && number == SIGTERM);
    closep(&channel);
    CU_ASSERT_EQUAL(poll(&(struct pollfd){pidfd, POLLIN}, 1, 20000), 1);
}

CU_TestInfo unit_tests[] = {
    {"the stand-in reports signals from under a filter",
     the_stand_in_reports_signals_from_under_a_filter},
    CU_TEST_INFO_NULL,
};

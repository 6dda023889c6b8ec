#include "agent/lib/process.h"
#include "agent/root/launch/caller_context.h"
#include "tests/unit/unit.h"

#include <fcntl.h>

static void reads_the_limits_that_the_kernel_reports(void)
{
    struct rlimit parsed[RLIM_NLIMITS], real;
    char text[4096];

    CU_ASSERT_FATAL(process_read(AT_FDCWD, "/proc/self/limits", text, sizeof(text)) > 0);
    CU_ASSERT_FATAL(caller_context_parse_limits(text, parsed) == 0);
    for (int i = 0; i < RLIM_NLIMITS; i++) {
        CU_ASSERT(getrlimit(i, &real) == 0);
        CU_ASSERT(parsed[i].rlim_cur == real.rlim_cur && parsed[i].rlim_max == real.rlim_max);
    }
    text[strlen(text) / 2] = '\0';
    CU_ASSERT(caller_context_parse_limits(text, parsed) == -EBADMSG);
}

static void a_name_cannot_pose_as_a_field(void)
{
    static const char status[] = "Name:\tUmask: 0\nUmask:\t0027\nPPid:\t12\n";

    CU_ASSERT(process_field(status, "Umask", 8, 077) == 027);
    CU_ASSERT(process_field(status, "Pid", 10, 5) == 5);
    CU_ASSERT(process_parent(getpid()) == getppid());
}

CU_TestInfo unit_tests[] = {
    {"reads the limits that the kernel reports", reads_the_limits_that_the_kernel_reports},
    {"a name cannot pose as a field", a_name_cannot_pose_as_a_field},
    CU_TEST_INFO_NULL,
};

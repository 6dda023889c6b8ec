#include "agent/lib/cleanup.h"
#include "agent/lib/designation.h"
#include "agent/lib/paths.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

static int check(const char *groups, const char *name, uid_t id, const char *shell)
{
    CLEANUP(closep) int fd = memfd_create("group", MFD_CLOEXEC);
    const struct passwd account = {
        .pw_name = (char *)name, .pw_uid = id, .pw_gid = id, .pw_shell = (char *)shell};
    char path[32];

    CU_ASSERT(dprintf(fd, "%s", groups) >= 0);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return designation_check(&account, path);
}

static void the_shell_or_the_group_designates(void)
{
    static const char groups[] = "paddocks:x:8:ann\npaddock:x:900:root,bot,agent\n";

    CU_ASSERT(check(groups, "agent", 1000, "/bin/bash") == 1);
    CU_ASSERT(check(groups, "primary", 900, "/bin/bash") == 1);
    CU_ASSERT(check("", "agent", 1000, PADDOCK_SHELL) == 1);
    CU_ASSERT(check(groups, "agen", 1000, "/bin/bash") == 0);
    CU_ASSERT(check(groups, "ann", 1000, "/bin/bash") == 0);
    CU_ASSERT(check(groups, "root", 0, PADDOCK_SHELL) == 0);
}

static void a_long_line_hides_nobody(void)
{
    CLEANUP(freep) char *groups = NULL;

    CU_ASSERT_FATAL(asprintf(&groups, "big:x:7:%0100000d\npaddock:x:900:agent\n", 0) > 0);
    CU_ASSERT(check(groups, "agent", 1000, "/bin/bash") == 1);
}

static void an_unreadable_file_is_no_answer(void)
{
    const struct passwd account = {.pw_name = (char *)"agent", .pw_uid = 1000};

    CU_ASSERT(designation_check(&account, "/") < 0);
}

CU_TestInfo unit_tests[] = {
    {"the shell or the group designates", the_shell_or_the_group_designates},
    {"a long line hides nobody", a_long_line_hides_nobody},
    {"an unreadable file is no answer", an_unreadable_file_is_no_answer},
    CU_TEST_INFO_NULL,
};

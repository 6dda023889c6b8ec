#include "agent/lib/confine.h"

#include "agent/lib/cleanup.h"

#include <sys/mman.h>

#define NOT_EXECUTABLE \
    { \
        { \
            2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0 \
        } \
    }

// clang-format off
static const struct confine_rule basics[] = {
    {"close"}, {"fstat"}, {"fstat64"}, {"_llseek"}, {"lseek"}, {"pread64"}, {"read"}, {"recv"},
    {"recvfrom"}, {"recvmsg"}, {"write"}, {"writev"}, {"poll"}, {"ppoll"}, {"ppoll_time64"},
    {"brk"}, {"madvise"}, {"mremap"}, {"munmap"}, {"futex"}, {"sysinfo"},
    {"mmap", NOT_EXECUTABLE}, {"mmap2", NOT_EXECUTABLE}, {"mprotect", NOT_EXECUTABLE},
    {"clock_getres"}, {"clock_gettime"}, {"clock_gettime64"}, {"gettimeofday"}, {"time"},
    {"getegid"}, {"geteuid"}, {"getgid"}, {"getpid"}, {"gettid"}, {"getuid"}, {"getrandom"},
    {"uname"}, {"exit"}, {"exit_group"}, {"restart_syscall"}, {"rt_sigprocmask"},
    {"rt_sigreturn"}, {"sigaltstack"}, {NULL},
};
// clang-format on

static int add_rules(scmp_filter_ctx filter, const struct confine_rule *rules)
{
    int result = 0;

    for (; result == 0 && rules->call; rules++)
        result = seccomp_rule_add_array(
            filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(rules->call),
            (rules->conditions[0].op != 0) + (rules->conditions[1].op != 0), rules->conditions);
    return result;
}

int confine_self(const struct confine_rule *rules)
{
    scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ERRNO(ENOSYS)));
    int result = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);

    if (result == 0 && (result = add_rules(filter, basics)) == 0 &&
        (result = add_rules(filter, rules)) == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

#include "agent/egress/worker/filter.h"

#include "agent/base/cleanup.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define OPEN_CHANGES (O_ACCMODE | O_CREAT | O_TRUNC)

/* By name, because not every architecture has every call. */
static const char *const allowed[] = {
    "accept4",
    "bind",
    "brk",
    "clock_getres",
    "clock_gettime",
    "clock_gettime64",
    "close",
    "connect",
    "epoll_ctl",
    "epoll_pwait",
    "epoll_pwait2",
    "epoll_wait",
    "exit",
    "exit_group",
    "fcntl",
    "fcntl64",
    "fstat",
    "fstat64",
    "fstatat64",
    "futex",
    "getdents64",
    "getegid",
    "geteuid",
    "getgid",
    "getpeername",
    "getpid",
    "getrandom",
    "getsockname",
    "getsockopt",
    "gettid",
    "gettimeofday",
    "getuid",
    "_llseek",
    "lseek",
    "madvise",
    "mremap",
    "munmap",
    "newfstatat",
    "pread64",
    "read",
    "recv",
    "recvfrom",
    "recvmsg",
    "restart_syscall",
    "rt_sigprocmask",
    "rt_sigreturn",
    "send",
    "sendmsg",
    "sendto",
    "setsockopt",
    "shutdown",
    "sigaltstack",
    "splice",
    "stat",
    "stat64",
    "statx",
    "sysinfo",
    "time",
    "timerfd_create",
    "timerfd_settime",
    "timerfd_settime64",
    "uname",
    "write",
    "writev",
};

static const struct {
    const char *name;
    unsigned count;
    struct scmp_arg_cmp conditions[2];
} limited[] = {
    {"socket", 1, {{0, SCMP_CMP_EQ, AF_INET}}},
    {"socket", 1, {{0, SCMP_CMP_EQ, AF_INET6}}},
    {"socket", 2, {{0, SCMP_CMP_EQ, AF_NETLINK}, {2, SCMP_CMP_EQ, NETLINK_ROUTE}}},
    {"openat", 1, {{2, SCMP_CMP_MASKED_EQ, OPEN_CHANGES, O_RDONLY}}},
    {"mmap", 1, {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}}},
    {"mmap2", 1, {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}}},
    {"mprotect", 1, {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}}},
    {"ioctl", 1, {{1, SCMP_CMP_EQ, FIONREAD}}},
};

int filter_install(void)
{
    /* A library that tries something newer than this list falls back when it gets ENOSYS. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int result = filter ? 0 : -ENOMEM;

    for (size_t i = 0; i < COUNT(allowed) && result == 0; i++)
        result =
            seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(allowed[i]), 0);
    for (size_t i = 0; i < COUNT(limited) && result == 0; i++)
        result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW,
                                        seccomp_syscall_resolve_name(limited[i].name),
                                        limited[i].count, limited[i].conditions);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

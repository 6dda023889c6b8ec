#include "agent/recorder/confinement.h"

#include "agent/lib/confine.h"
#include "agent/lib/process.h"

#include <linux/capability.h>
#include <linux/nsfs.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define READS_PROCESSES (1U << CAP_SYS_PTRACE | 1U << CAP_DAC_READ_SEARCH)
#define INT_BITS 0xffffffffU

// clang-format off
#define IOCTLS_LIKE(request) {"ioctl", {{1, SCMP_CMP_MASKED_EQ, 0xff00, (request) & 0xff00}}}
#define WITH_ID(call, id) {call, {{0, SCMP_CMP_MASKED_EQ, INT_BITS, id}}}

/* To write records, read /proc, wait for events, and for a new thread to set itself up. */
#define BOTH_NEED \
    {"openat"}, {"fcntl"}, {"fcntl64"}, {"flock"}, {"ftruncate"}, {"ftruncate64"}, {"pwrite64"}, \
    {"pwritev"}, {"mkdir"}, {"mkdirat"}, {"rename"}, {"renameat"}, {"renameat2"}, {"unlink"}, \
    {"unlinkat"}, {"memfd_create"}, {"connect"}, {"sendmsg"}, {"getsockname"}, {"readlink"}, \
    {"readlinkat"}, {"fstatat64"}, {"newfstatat"}, {"stat"}, {"stat64"}, {"statx"}, \
    {"epoll_ctl"}, {"epoll_pwait"}, {"epoll_pwait2"}, {"epoll_wait"}, \
    {"rseq"}, {"sched_getaffinity"}, {"sched_yield"}, {"set_robust_list"}

/* Most of these are for the host's name service modules, which may talk to a directory. */
static const struct confine_rule watcher_rules[] = {
    BOTH_NEED, IOCTLS_LIKE(NS_GET_PARENT), {"pidfd_send_signal"},
    {"access"}, {"faccessat"}, {"faccessat2"}, {"fchmod"}, {"fsync"}, {"fdatasync"}, {"getcwd"},
    {"getdents64"}, {"fgetxattr"}, {"fstatfs"}, {"fstatfs64"}, {"statfs"}, {"statfs64"},
    {"lstat"}, {"lstat64"}, {"mmap"}, {"mmap2"}, {"mprotect"}, {"dup"}, {"umask"},
    {"clock_nanosleep"}, {"clock_nanosleep_time64"}, {"nanosleep"}, {"rt_sigaction"},
    {"rt_sigpending"}, {"rt_sigtimedwait"}, {"epoll_create1"}, {"eventfd2"}, {"pipe2"},
    {"pselect6"}, {"select"}, {"timerfd_create"}, {"timerfd_settime"}, {"timerfd_settime64"},
    {"socket"}, {"bind"}, {"getpeername"}, {"getsockopt"}, {"setsockopt"}, {"send"}, {"sendto"},
    {"sendmmsg"}, {"shutdown"}, {"readv"}, {"ioctl", {{1, SCMP_CMP_EQ, FIONREAD}}},
    {"prlimit64", {{2, SCMP_CMP_EQ, 0}}},
    {"clone", {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}}},
    {NULL},
};

int confinement_filter_recorder(uid_t uid, gid_t gid)
{
    const struct confine_rule rules[] = {
        BOTH_NEED, IOCTLS_LIKE(SECCOMP_IOCTL_NOTIF_RECV),
        {"accept4"}, {"openat2"}, {"process_vm_readv"}, {"socket", {{0, SCMP_CMP_EQ, AF_UNIX}}},
        WITH_ID("setfsuid", 0), WITH_ID("setfsuid", uid),
        WITH_ID("setfsgid", 0), WITH_ID("setfsgid", gid),
        WITH_ID("setfsuid32", 0), WITH_ID("setfsuid32", uid),
        WITH_ID("setfsgid32", 0), WITH_ID("setfsgid32", gid),
        {NULL},
    };

    return confine_self(rules);
}
// clang-format on

int confinement_limit_recorder(void)
{
    return process_limit_capabilities(READS_PROCESSES | 1U << CAP_SETUID | 1U << CAP_SETGID |
                                      1U << CAP_SYS_NICE);
}

int confinement_enter_watcher(void)
{
    int result = process_limit_capabilities(READS_PROCESSES | 1U << CAP_KILL);

    return result < 0 ? result : confine_self(watcher_rules);
}

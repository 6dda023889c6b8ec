#include "agent/inspect/confinement.h"

#include "agent/inspect/notify.h"
#include "agent/inspect/proc.h"
#include "agent/lib/confine.h"
#include "agent/lib/process.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <pwd.h>
#include <sched.h>
#include <sys/fanotify.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static uid_t account_uid;

#define READS_PROCESSES (1U << CAP_SYS_PTRACE)
#define READS_FILES (1U << CAP_DAC_READ_SEARCH)
#define SETS_IDS (1U << CAP_SETUID | 1U << CAP_SETGID)
#define INT_BITS 0xffffffffU

// clang-format off
#define WITH_COMMAND(call, command) {call, {{1, SCMP_CMP_MASKED_EQ, INT_BITS, command}}}
#define IOCTL(request) WITH_COMMAND("ioctl", request)
#define FCNTL(command) WITH_COMMAND("fcntl", command), WITH_COMMAND("fcntl64", command)

#define LOOKS_AT_FILES \
    {"readlink"}, {"readlinkat"}, {"fstatat64"}, {"newfstatat"}, {"stat"}, {"stat64"}, {"statx"}

#define RUNS_THREADS \
    {"epoll_ctl"}, {"epoll_pwait"}, {"epoll_pwait2"}, {"epoll_wait"}, \
    {"rseq"}, {"sched_getaffinity"}, {"sched_yield"}, {"set_robust_list"}

#define WRITES_RECORDS \
    LOOKS_AT_FILES, {"openat"}, {"fcntl"}, {"fcntl64"}, {"flock"}, {"ftruncate"}, {"ftruncate64"}, \
    {"pwrite64"}, {"pwritev"}, {"mkdir"}, {"mkdirat"}, {"rename"}, {"renameat"}, {"renameat2"}, \
    {"unlink"}, {"unlinkat"}, {"memfd_create"}, {"connect"}, {"sendmsg"}, {"getsockname"}

/* Neither child can make a socket, so what it sends goes to its parent or to a peer of its own. */
#define READS_AND_REPORTS \
    LOOKS_AT_FILES, {"sendmsg"}, FCNTL(F_DUPFD_CLOEXEC), \
    {"openat", {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}}}

static const struct confine_rule recorder_rules[] = {
    WRITES_RECORDS, IOCTL(SECCOMP_IOCTL_NOTIF_SEND), {"pidfd_open"}, {"wait4"},
    {"socket", {{0, SCMP_CMP_EQ, AF_UNIX}}},
    {NULL},
};

/*
 * The flags of openat2 are in memory, out of a filter's sight, so only the account's IDs limit it.
 * A listener's other requests would put descriptors into the caller.
 */
static const struct confine_rule inspector_rules[] = {
    READS_AND_REPORTS, RUNS_THREADS, {"accept4"}, {"openat2"}, {"faccessat2"}, {"process_vm_readv"},
    IOCTL(SECCOMP_IOCTL_NOTIF_RECV), IOCTL(SECCOMP_IOCTL_NOTIF_SEND),
    IOCTL(SECCOMP_IOCTL_NOTIF_ID_VALID), IOCTL(NOTIFY_SET_FLAGS),
    {"pidfd_open"}, IOCTL(PROC_GET_INFO), {"capset"}, {"fstatfs"}, {"fstatfs64"}, {"getdents64"},
    {"open_by_handle_at", {{2, SCMP_CMP_MASKED_EQ, O_PATH, O_PATH}}},
    {"fanotify_mark", {{1, SCMP_CMP_MASKED_EQ, FAN_MARK_MOUNT | FAN_MARK_FILESYSTEM, 0}}},
    {NULL},
};

/* Most of these are for the host's name service modules, which may talk to a directory. */
static const struct confine_rule watcher_rules[] = {
    WRITES_RECORDS, RUNS_THREADS, {"pidfd_send_signal"},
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

/* Most are for the journal. From version 256, libsystemd loads its decompressors late. */
static const struct confine_rule scanner_rules[] = {
    READS_AND_REPORTS, IOCTL(NS_GET_PARENT), IOCTL(NS_GET_USERNS), IOCTL(NS_GET_OWNER_UID),
    {"getdents64"}, {"access"}, {"faccessat"}, {"faccessat2"}, {"fgetxattr"}, {"fstatfs"},
    {"fstatfs64"}, {"statfs"}, {"statfs64"}, {"lstat"}, {"lstat64"}, {"rt_sigaction"},
    {"dup"}, {"getcwd"}, {"mmap"}, {"mmap2"}, {"mprotect"},
    FCNTL(F_GETFD), FCNTL(F_SETFD), FCNTL(F_GETFL), FCNTL(F_SETFL),
    {NULL},
};
// clang-format on

int confinement_find_user(struct confinement_ids *user)
{
    const struct passwd *entry = getpwnam(PADDOCK_EGRESS_USER);

    if (!entry || entry->pw_uid == 0)
        return -ESRCH;
    *user = (struct confinement_ids){entry->pw_uid, entry->pw_gid};
    return 0;
}

static int enter(unsigned capabilities, const struct confine_rule *rules)
{
    int result = process_limit_capabilities(capabilities);

    return result < 0 ? result : confine_self(rules);
}

/* The C library changes the IDs of every thread, and only this one asks to keep capabilities. */
static int become(struct confinement_ids user)
{
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setresgid(user.gid, user.gid, user.gid) < 0 ||
        setresuid(user.uid, user.uid, user.uid) < 0)
        return -errno;
    return 0;
}

int confinement_enter_recorder(void)
{
    return enter(0, recorder_rules);
}

int confinement_enter_inspector(struct confinement_ids user, struct confinement_ids account)
{
    int result = become(user);

    if (result < 0 ||
        (result = process_limit_capabilities(READS_PROCESSES | READS_FILES | SETS_IDS)) < 0)
        return result;
    /* These report no error, only the ID that was in force. */
    setfsgid(account.gid);
    setfsuid(account_uid = account.uid);
    if ((gid_t)setfsgid(account.gid) != account.gid || (uid_t)setfsuid(account.uid) != account.uid)
        return -EPERM;
    result = enter(READS_PROCESSES | READS_FILES, inspector_rules);
    confinement_pass_modes(false);
    return result;
}

void confinement_pass_modes(bool passes)
{
    struct __user_cap_data_struct sets[2] = {
        {READS_PROCESSES | (passes ? READS_FILES : 0), READS_PROCESSES | READS_FILES}};

    if (syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, sets) <
            0 &&
        !passes)
        _exit(EXIT_FAILURE);
}

/* It needs to read processes only to see them where /proc is mounted with hidepid. */
int confinement_enter_watcher(void)
{
    return enter(READS_PROCESSES | READS_FILES | 1U << CAP_KILL, watcher_rules);
}

int confinement_enter_scanner(struct confinement_ids user)
{
    int result = setgroups(0, NULL) < 0 ? -errno : become(user);

    return result < 0 ? result : enter(READS_PROCESSES | READS_FILES, scanner_rules);
}

uid_t confinement_account(void)
{
    return account_uid;
}

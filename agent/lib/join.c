#include "agent/lib/join.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Newer than the kernel headers of the supported distributions. */
#define ACCESS_REFER (1ULL << 13)
#define ACCESS_RESOLVE_UNIX (1ULL << 16)
#define ACCESS_MAKE \
    (LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK | \
     LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_MAKE_CHAR | \
     LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define WAIT_KILLABLE (1U << 5)
#define RESTART_BEFORE_RECV (1U << 6)

int join_namespaces(const struct wire_message *answer)
{
    if (answer->n_fds <= JOIN_FILTER)
        return -EBADMSG;
    if (setns(answer->fds[JOIN_VIEW], CLONE_NEWNS) < 0 ||
        setns(answer->fds[JOIN_BASE], CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC) < 0)
        return -errno;
    /* Every descendant inherits this, so the recorder can tell its session. Nothing else depends on
     * it. */
    unshare(CLONE_NEWUTS);
    return 0;
}

static int open_in(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

    return fd < 0 ? -errno : fd;
}

int join_open(const char *path)
{
    return open_in(AT_FDCWD, path);
}

static int change_directory(const char *path)
{
    CLEANUP(closep) int fd = join_open(path);

    return fd < 0 ? fd : fchdir(fd) < 0 ? -errno : 0;
}

/* An NFS server may take root for nobody, and then only the account can get there. */
static int try_as_both(int (*action)(const char *path), const char *path, uid_t account)
{
    int result = action(path);

    if (result == -EACCES && account != 0) {
        uid_t before = setfsuid(account);

        result = action(path);
        setfsuid(before);
    }
    return result;
}

int join_change_directory(const char *path, uid_t account)
{
    return try_as_both(change_directory, path, account);
}

static int create_ruleset(uint64_t access)
{
    struct landlock_ruleset_attr handled = {access};
    int fd = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

    if (fd < 0 && (errno == ENOSYS || errno == EINVAL || errno == EPERM))
        return -EOPNOTSUPP;
    return fd < 0 ? -errno : fd;
}

bool join_has_landlock(bool for_sockets)
{
    CLEANUP(closep) int ruleset = create_ruleset(for_sockets ? ACCESS_RESOLVE_UNIX : ACCESS_MAKE);

    return ruleset >= 0;
}

/* Takes the descriptor. A path that could not be opened gets no rule, which only narrows. */
static int grant(int ruleset, int path, uint64_t access)
{
    CLEANUP(closep) int fd = path;
    struct landlock_path_beneath_attr rule = {access, fd};

    if (fd >= 0 &&
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        return -errno;
    return 0;
}

/* Without a rule, nothing can be renamed either. Files can still be changed and removed. */
static int forbid_new_files(const struct wire_message *answer)
{
    CLEANUP(closep) int ruleset = create_ruleset(ACCESS_MAKE);
    int result = ruleset < 0 ? ruleset : 0;

    WIRE_EACH (path, answer, WIRE_NEW_FILES_PATH)
        if (result == 0)
            result = grant(ruleset, join_open(path), ACCESS_MAKE);
    return result == 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? -errno : result;
}

/* Every ruleset denies moves between folders unless it handles and grants REFER. */
static int restrict_sockets(const struct wire_message *answer, int host_root)
{
    CLEANUP(closep) int ruleset = create_ruleset(ACCESS_RESOLVE_UNIX | ACCESS_REFER);
    int result = ruleset < 0 ? ruleset : grant(ruleset, join_open("/"), ACCESS_REFER);

    WIRE_EACH (path, answer, WIRE_SOCKET_PATH)
        if (result == 0)
            result = grant(ruleset, try_as_both(join_open, path, answer->header.account),
                           ACCESS_RESOLVE_UNIX);
    WIRE_EACH (path, answer, WIRE_HOST_SOCKET_PATH)
        if (result == 0 && host_root >= 0)
            result = grant(ruleset, open_in(host_root, path + 1), ACCESS_RESOLVE_UNIX);
    if (result == 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return -errno;
    return result;
}

/* SPEC_ALLOW: before Linux 5.16 a filter would also switch on costly speculation barriers. */
static int load_filter(int fd, unsigned flags)
{
    struct sock_filter code[BPF_MAXINSNS];
    ssize_t size = pread(fd, code, sizeof(code), 0);
    struct sock_fprog program = {size / sizeof(code[0]), code};
    long result = size < 0 ? -1
                           : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                     SECCOMP_FILTER_FLAG_SPEC_ALLOW | flags, &program);

    return result < 0 ? -errno : (int)result;
}

/* No signal fails a call that the recorder has taken (Linux 5.19), or has yet to take (7.4). */
static int load_filter_for(int fd, int recorder)
{
    static const unsigned wishes[] = {WAIT_KILLABLE | RESTART_BEFORE_RECV, WAIT_KILLABLE, 0};
    CLEANUP(wire_clear) struct wire_message handover = WIRE_MESSAGE(WIRE_START);
    CLEANUP(closep) int listener = -EINVAL;

    for (size_t i = 0; listener == -EINVAL && i < COUNT(wishes); i++)
        listener = load_filter(fd, SECCOMP_FILTER_FLAG_NEW_LISTENER | wishes[i]);
    if (listener < 0)
        return listener;
    wire_add_fd(&handover, listener);
    return wire_send(recorder, &handover);
}

int join_restrict_service(const struct wire_message *answer, int host_root)
{
    int result = 0;

    if (answer->n_fds <= JOIN_FILTER)
        return -EBADMSG;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    if (wire_get(answer, WIRE_SOCKET_PATH))
        result = restrict_sockets(answer, host_root);
    if (result == 0 && wire_get(answer, WIRE_NEW_FILES_PATH))
        result = forbid_new_files(answer);
    if (result == 0 && answer->n_fds > JOIN_RECORDER)
        return load_filter_for(answer->fds[JOIN_FILTER], answer->fds[JOIN_RECORDER]);
    return result < 0 ? result : load_filter(answer->fds[JOIN_FILTER], 0);
}

int join_restrict(const struct wire_message *answer)
{
    return join_restrict_service(answer, -1);
}

/* Each call has arguments that the kernel itself rejects, so none has any effect. */
#include "agent/lib/join.h"
#include "agent/root/base/filter.h"
#include "tests/unit/unit.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define NO_FILTER (-1)
#define BAD_TYPE 0xf000

struct call {
    long number;
    long arguments[3];
};

/* The errno that the call gives in a child. */
static int attempt(int flags, struct call call)
{
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        struct wire_message answer = {.n_fds = JOIN_FILTER + 1};

        if (flags != NO_FILTER &&
            ((answer.fds[JOIN_FILTER] = filter_compile(flags)) < 0 || join_restrict(&answer) < 0))
            _exit(255);
        _exit(syscall(call.number, call.arguments[0], call.arguments[1], call.arguments[2], 0, 0) <
                      0
                  ? errno
                  : 0);
    }
    CU_ASSERT(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void always_denied(void)
{
    static const struct call calls[] = {
        {SYS_ioctl, {-1, TIOCSTI}},
        {SYS_ioctl, {-1, TIOCSTI | (long)(1ULL << 32)}},
        {SYS_ioctl, {-1, TIOCLINUX}},
        {SYS_socket, {AF_VSOCK, BAD_TYPE}},
        {SYS_socket, {AF_VSOCK | (long)(1ULL << 32), BAD_TYPE}},
        {SYS_io_uring_enter, {-1}},
        {SYS_keyctl, {-1}},
        {SYS_bpf, {-1}},
        {SYS_io_uring_setup},
        {SYS_io_uring_register, {-1}},
        {SYS_add_key, {1}},
        {SYS_request_key, {1}},
        {SYS_open_by_handle_at, {-1}},
        {SYS_syslog, {-1}},
        {SYS_perf_event_open, {1}},
        {SYS_userfaultfd, {-1}},
    };

    for (size_t i = 0; i < COUNT(calls); i++) {
        CU_ASSERT(attempt(0, calls[i]) == EPERM);
        CU_ASSERT(attempt(FILTER_ALLOW_NESTING, calls[i]) == EPERM);
    }
    CU_ASSERT(attempt(NO_FILTER, calls[0]) == EBADF);
    CU_ASSERT(attempt(0, (struct call){SYS_ioctl, {-1, TIOCGWINSZ}}) == EBADF);
}

static void denied_unless_nesting(void)
{
    static const struct call calls[] = {
        {SYS_unshare, {CLONE_NEWUSER | CLONE_PIDFD}},
        {SYS_clone, {CLONE_NEWUSER | CLONE_FS}},
        {SYS_setns, {-1}},
        {SYS_setns, {-1, (long)(1ULL << 32)}},
        {SYS_setns, {-1, CLONE_NEWUSER | CLONE_NEWNS}},
        {SYS_mount, {1, 1, 1}},
        {SYS_pivot_root, {1, 1}},
        {SYS_open_tree, {-1, 1, -1}},
        {SYS_move_mount, {-1, 1, -1}},
        {SYS_mount_setattr, {-1, 1, -1}},
        {SYS_fsopen, {1, -1}},
        {SYS_fsconfig, {-1}},
        {SYS_fsmount, {-1, -1}},
        {SYS_fspick, {-1, 1, -1}},
    };

    for (size_t i = 0; i < COUNT(calls); i++) {
        CU_ASSERT(attempt(0, calls[i]) == EPERM);
        CU_ASSERT(attempt(FILTER_ALLOW_NESTING, calls[i]) == attempt(NO_FILTER, calls[i]));
    }
    CU_ASSERT(attempt(0, (struct call){SYS_setns, {-1, CLONE_NEWNS}}) == EBADF);
    CU_ASSERT(attempt(0, (struct call){SYS_clone3}) == ENOSYS);
    CU_ASSERT(attempt(0, (struct call){SYS_unshare, {CLONE_FILES}}) == 0);
}

static void unix_sockets_are_blocked_on_request(void)
{
    static const struct call unix_socket = {SYS_socket, {AF_UNIX, SOCK_STREAM}};

    CU_ASSERT(attempt(0, unix_socket) == 0);
    CU_ASSERT(attempt(FILTER_BLOCK_UNIX, unix_socket) == EPERM);
    CU_ASSERT(attempt(FILTER_BLOCK_UNIX, (struct call){SYS_socket, {AF_INET, SOCK_STREAM}}) == 0);
}

#ifdef __x86_64__
#define I386_GETPID 20
#define I386_SETNS 346

static long call_as_i386(long number)
{
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(-1), "c"(0)
                     : "memory", "r8", "r9", "r10", "r11");
    return number;
}

static void the_32_bit_abi_is_covered(void)
{
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        struct wire_message answer = {.n_fds = JOIN_FILTER + 1};
        bool open_before = call_as_i386(I386_SETNS) == -EBADF;

        answer.fds[JOIN_FILTER] = filter_compile(0);
        _exit(!open_before || join_restrict(&answer) < 0 || call_as_i386(I386_GETPID) != getpid() ||
              call_as_i386(I386_SETNS) != -EPERM);
    }
    CU_ASSERT(waitpid(child, &status, 0) == child && status == 0);
}
#endif

CU_TestInfo unit_tests[] = {
    {"always denied", always_denied},
    {"denied unless nesting", denied_unless_nesting},
    {"Unix sockets are blocked on request", unix_sockets_are_blocked_on_request},
#ifdef __x86_64__
    {"the 32-bit ABI is covered", the_32_bit_abi_is_covered},
#endif
    CU_TEST_INFO_NULL,
};

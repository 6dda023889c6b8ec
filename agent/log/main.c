/*
 * paddock-log: the one process that numbers, chains and keeps records. It keeps uid 0, by which
 * readers know a true record, and no capability. Whichever root process finds it missing starts it.
 * It ends when it has no record and no channel, and the daemon always holds a channel.
 */
#include "agent/lib/confine.h"
#include "agent/lib/process.h"
#include "agent/lib/rate.h"
#include "agent/log/intake.h"
#include "agent/log/ledger.h"
#include "agent/log/turns.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define GATHER_MS 2 /* a writer that finds this process asleep here pays for no wake-up */
#define RESTART_MS 50
#define ENDING_PATIENCE (4 * SECOND)
#define WORKER_FLAGS (CLONE_FILES | SIGCHLD)

/* The last rows are for libsystemd, which from version 256 loads its decompressors late. */
// clang-format off
static const struct confine_rule rules[] = {
    {"openat"}, {"access"}, {"faccessat"}, {"faccessat2"}, {"getdents64"}, {"mkdir"}, {"mkdirat"},
    {"rename"}, {"renameat"}, {"renameat2"}, {"unlink"}, {"unlinkat"}, {"pwrite64"}, {"splice"},
    {"ftruncate"}, {"ftruncate64"}, {"fcntl"}, {"fcntl64"}, {"flock"}, {"close_range"},
    {"utimensat", {{1, SCMP_CMP_EQ, 0}}}, {"utimensat_time64", {{1, SCMP_CMP_EQ, 0}}},
    {"socket", {{0, SCMP_CMP_EQ, AF_UNIX}, {1, SCMP_CMP_EQ, SOCK_DGRAM | SOCK_CLOEXEC}}},
    {"setsockopt"}, {"sendmsg"}, {"memfd_create"}, {"inotify_init1"}, {"inotify_add_watch"},
    {"signalfd4"}, {"clone", {{0, SCMP_CMP_EQ, WORKER_FLAGS}}}, {"wait4"},
    {"prctl", {{0, SCMP_CMP_EQ, PR_SET_NAME}}},
    {"fstatat64"}, {"newfstatat"}, {"statx"}, {"fstatfs"}, {"fstatfs64"}, {"fgetxattr"},
    {"stat"}, {"stat64"}, {"lstat"}, {"lstat64"}, {"statfs"}, {"statfs64"}, {"dup"}, {"getcwd"},
    {"readlink"}, {"readlinkat"}, {"mmap"}, {"mmap2"}, {"mprotect"}, {NULL},
};
// clang-format on

/* A writer looks at the lock after it has queued its record, so one of the two sees the other. */
static bool may_leave(int lock)
{
    return lockf(lock, F_ULOCK, 0) == 0 && (!intake_has_news() || lockf(lock, F_TLOCK, 0) < 0);
}

static int work(int lock, uint64_t started)
{
    struct entries waiting = TAILQ_HEAD_INITIALIZER(waiting);
    uint64_t next = 0, end = UINT64_MAX;
    bool was_busy = false;
    int news;

    if ((news = intake_open(&waiting, &ledger, lock)) < 0)
        return news;
    ledger_recover();
    for (;;) {
        struct round round = {clock_now(CLOCK_MONOTONIC), end != UINT64_MAX};
        uint64_t settle_at;
        bool is_idle;

        if ((news = intake_wait(MIN(next, end))) < 0)
            return news;
        if (news > 0)
            end = MIN(end, clock_now(CLOCK_MONOTONIC) + ENDING_PATIENCE);
        ledger_settle(false);
        turns_take(&waiting, &round);
        settle_at = ledger_settle(round.unlimited || !intake_has_channels());
        next = news > 0 ? 0 : MIN(round.next, settle_at);
        is_idle = next == UINT64_MAX;
        /* A new daemon starts its own, which is of its release and in its unit. */
        if (round.daemon_started > started || round.now >= end || (is_idle && round.unlimited))
            break;
        if (is_idle && !intake_has_channels() && may_leave(lock))
            return 0;
        if (was_busy && !round.has_taken && next > round.now)
            poll(NULL, 0, GATHER_MS);
        was_busy = round.has_taken;
    }
    intake_drain();
    return 0;
}

static int fail(int error)
{
    fprintf(stderr, "paddock-log, which paddockd starts, cannot run: %s\n", strerror(-error));
    return EXIT_FAILURE;
}

/*
 * The first process only starts the worker again if that dies. They share their descriptors, so
 * the lock and the channels' contents outlast either one, also after a channel's writer has ended.
 */
int main(void)
{
    uint64_t started = clock_now(CLOCK_MONOTONIC);
    sigset_t all;
    int lock, result, status;

    umask(022);
    queue_make_folders();
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    lock = open(QUEUE_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && lockf(lock, F_TLOCK, 0) < 0)
        _exit(EXIT_SUCCESS);
    if ((result = lock < 0 ? -errno : process_limit_capabilities(0)) < 0 ||
        (result = confine_self(rules)) < 0)
        _exit(fail(result));
    prctl(PR_SET_NAME, "paddock-relog");
    for (;;) {
        pid_t worker = (pid_t)syscall(SYS_clone, WORKER_FLAGS, 0, 0, 0, 0);

        if (worker == 0) {
            prctl(PR_SET_NAME, "paddock-log");
            _exit((result = work(lock, started)) < 0 ? fail(result) : EXIT_SUCCESS);
        }
        result = worker > 0 && waitpid(worker, &status, 0) > 0 ? process_exit_code(status) : -1;
        if (result == EXIT_SUCCESS)
            _exit(EXIT_SUCCESS);
        fprintf(stderr, "paddock-log: ended with status %d, and starts again\n", result);
        poll(NULL, 0, result == 128 + SIGKILL ? RESTART_MS : RESTART_MS * 20);
    }
}

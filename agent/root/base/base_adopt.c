/* Takes up the base that an earlier broker has left, or ends it. */
#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"
#include "agent/root/base/base_state.h"
#include "agent/root/base/census.h"

#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/syscall.h>

/* The account's callers wait meanwhile, so this and base_kill() must fit into their patience. */
#define GRACE (10 * SECOND)

#define REASON "Paddock was replaced by a release whose sandboxes have another format"

static int ask_to_end(const struct census_process *process, void *count)
{
    char program[sizeof(PADDOCK_SHELL)] = "";

    ++*(int *)count;
    /* The shell would pass the signal on, and a command that gets it twice may not tidy up. */
    if (readlinkat(process->thread, "exe", program, sizeof(program) - 1) < 0 ||
        !streq(program, PADDOCK_SHELL))
        syscall(SYS_pidfd_send_signal, process->directory, SIGTERM, NULL, 0);
    syscall(SYS_pidfd_send_signal, process->directory, SIGCONT, NULL, 0);
    return 0;
}

/* Gives -EAGAIN once the process has ended, since it may have started others meanwhile. */
static int await_end(const struct census_process *process, void *deadline)
{
    CLEANUP(closep) int pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
    int64_t left = (int64_t)(*(uint64_t *)deadline - clock_now(CLOCK_MONOTONIC));

    if (left <= 0)
        return -ETIMEDOUT;
    if (pidfd >= 0)
        poll(&(struct pollfd){pidfd, POLLIN}, 1, (int)(left / (SECOND / 1000)) + 1);
    return -EAGAIN;
}

void base_record_kills(const char *account, int count, const char *reason)
{
    audit_record(AUDIT_KILLED,
                 AUDIT_FIELDS({"ACCOUNT", account}, {"REASON", reason}, {"COUNT", TEXT_OF(count)}),
                 "%s: ended %d processes: %s", account, count, reason);
}

void base_end_gently(const struct base *base, const char *reason)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + GRACE;
    const struct passwd *account = getpwuid(base->uid);
    int n_processes = 0;

    census_take(base, 0, ask_to_end, &n_processes);
    /* Also with no process, since the sandbox's /tmp goes with it. */
    base_record_kills(account ? account->pw_name : TEXT_OF(base->uid), n_processes, reason);
    while (census_take(base, CENSUS_HOST_IDS, await_end, &deadline) == -EAGAIN)
        continue;
}

int base_adopt(int state, uid_t uid, struct base **base)
{
    CLEANUP(closep) int lock = openat(state, BASE_LOCK_FILE, O_RDWR | O_CLOEXEC);
    CLEANUP(base_freep) struct base *found = NULL;
    struct base_mark mark = {0};
    int result;

    if (lock < 0 || pread(lock, &mark, sizeof(mark), 0) < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    if ((result = base_open(lock, uid, &found)) < 0)
        return result;
    if (mark.format == BASE_FORMAT) {
        found->host_proc = mark.proc == BASE_HOST_PROC;
        *base = take_ptr(&found);
        return 0;
    }
    /* Nothing is assumed of its /proc, or of anything else in it. */
    found->host_proc = true;
    if (mark.proc)
        base_end_gently(found, REASON);
    result = base_kill(found);
    return result < 0 ? result : -ESRCH;
}

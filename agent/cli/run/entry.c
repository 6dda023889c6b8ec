#include "agent/cli/run/entry.h"

#include "agent/cli/run/users.h"
#include "agent/lib/join.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

#define STACK_SIZE (8 << 20)

static _Noreturn void refuse(const char *what, int error)
{
    fprintf(stderr, "paddock: cannot %s: %s\n", what, strerror(-error));
    _exit(PADDOCK_EXIT_REFUSED);
}

/* A second user namespace gives the user's ids back, and no say over the mounts of the first. */
static int become_command(void *argument)
{
    const struct entry *entry = argument;
    const struct run *run = entry->run;
    int result = users_unshare(run->account->uid, run->account->gid);

    if (result < 0)
        refuse("make the command's user namespace", result);
    if ((result = join_restrict(entry->join)) < 0)
        refuse("restrict the command", result);
    if (!entry->on_terminal)
        setsid();
    if (chdir(run->directory) < 0)
        refuse("use this working directory in the sandbox", -errno);
    process_close_others(STDERR_FILENO + 1, NULL, 0);
    sigprocmask(SIG_SETMASK, &entry->signal_mask, NULL);
    environ = (char **)entry->environment;
    execvp(run->argv[0], run->argv);
    process_exit_unstarted(run->argv[0]);
}

/* Only a new process enters a PID namespace. CLONE_PARENT spares a go-between that would stay. */
static pid_t join_and_clone(const struct entry *entry)
{
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    int result;

    if (stack == MAP_FAILED || setns(entry->user_namespace, CLONE_NEWUSER) < 0)
        return -errno;
    result = join_namespaces(entry->join);
    if (result == 0 && (result = clone(become_command, stack + STACK_SIZE, CLONE_PARENT | SIGCHLD,
                                       (void *)entry)) < 0)
        return -errno;
    return result;
}

pid_t entry_start(const struct entry *entry)
{
    pid_t *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t pid;

    if (shared == MAP_FAILED)
        return -errno;
    *shared = -ECHILD;
    pid = fork();
    if (pid == 0) {
        *shared = join_and_clone(entry);
        _exit(EXIT_SUCCESS);
    }
    pid = pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0)) < 0 ? -errno : *shared;
    munmap(shared, sizeof(*shared));
    return pid;
}

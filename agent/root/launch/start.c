#include "agent/root/launch/start.h"

#include "agent/lib/join.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

_Noreturn void start_fail(const struct launch *launch, const char *what, int error)
{
    char reason[256];

    snprintf(reason, sizeof(reason), "cannot %s: %s", what, strerror(-error));
    dprintf(ORDER_CHANNEL_FD, "%s", reason);
    wire_send_text(launch->client, WIRE_REFUSED, reason);
    _exit(PADDOCK_EXIT_REFUSED);
}

/* A process may be in a folder that it has no right to walk to, so root keeps it there. */
static bool keep_directory(const struct launch *launch)
{
    CLEANUP(closep) int fd = launch->directory ? join_open(launch->directory) : -1;
    struct stat here, there;

    return fd >= 0 && fstat(fd, &here) == 0 && fstatat(launch->process, "cwd", &there, 0) == 0 &&
           here.st_dev == there.st_dev && here.st_ino == there.st_ino && fchdir(fd) == 0;
}

/* As the account. A command with relative paths in it must not run anywhere else. */
static void find_directory(const struct launch *launch)
{
    if ((launch->join || launch->moved) && launch->directory && chdir(launch->directory) == 0)
        return;
    start_fail(launch,
               launch->join ? "use this working directory in the sandbox"
                            : "use this working directory outside the sandbox",
               -ENOENT);
}

/* Every other descriptor closes on exec. */
static int place_fds(struct start_fds *fds)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    for (size_t i = 0; i < fds->count; i++) {
        for (size_t later = i + 1; later < fds->count; later++)
            if (fds->sources[later] == fds->targets[i])
                fds->sources[later] = fcntl(fds->targets[i], F_DUPFD_CLOEXEC, 3);
        if (dup2(fds->sources[i], fds->targets[i]) < 0 || fcntl(fds->targets[i], F_SETFD, 0) < 0)
            return -errno;
    }
    return 0;
}

static _Noreturn void run(const struct launch *launch)
{
    char *const *argv = (char *const *)launch->argv;

    environ = (char **)launch->environment;
    if (launch->program) {
        execv(launch->program, argv);
        dprintf(STDERR_FILENO, "paddock: cannot run the shell %s: %m\n", launch->program);
        _exit(PADDOCK_EXIT_REFUSED);
    }
    execvp(argv[0], argv);
    process_exit_unstarted(argv[0]);
}

_Noreturn void start_command(const struct order *order, const struct caller_context *caller_context,
                             struct start_fds *fds)
{
    const struct launch *launch = &order->launch;
    bool placed = !launch->moved && keep_directory(launch);
    int result;

    if (setpgid(0, 0) < 0 || (fds->terminal >= 0 && tcsetpgrp(fds->terminal, getpid()) < 0))
        start_fail(launch, "give the command its terminal", -errno);
    if (launch->join && (result = join_restrict(launch->join)) < 0)
        start_fail(launch, result == -EBUSY ? JOIN_LISTENER_TAKEN : "restrict the command", result);
    if ((result = caller_context_assume(caller_context, &order->peer)) < 0)
        start_fail(launch, "take on the caller's cgroup, limits and ids", result);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!placed)
        find_directory(launch);
    if (place_fds(fds) < 0) {
        dprintf(STDERR_FILENO, "paddock: cannot pass the descriptors on: %m\n");
        _exit(PADDOCK_EXIT_REFUSED);
    }
    process_reset_signals(caller_context->ignored_signals);
    run(launch);
}

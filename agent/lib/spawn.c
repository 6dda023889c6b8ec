#include "agent/lib/spawn.h"

#include "agent/lib/process.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define SYSTEM_PATH "/usr/sbin:/usr/bin:/sbin:/bin"
#define NOT_STARTED 127

/* Out of the way first, since one may hold another's number. */
static bool place_descriptors(const struct spawn *how)
{
    int copies[SPAWN_FDS_MAX];

    for (size_t i = 0; i < how->n_fds; i++)
        copies[i] = fcntl(how->fds[i] == SPAWN_NULL ? open("/dev/null", O_RDWR) : how->fds[i],
                          F_DUPFD, SPAWN_FDS_MAX);
    for (size_t i = 0; i < how->n_fds; i++)
        if (dup2(copies[i], (int)i) < 0)
            return false;
    return close_range(how->n_fds, ~0U, 0) == 0;
}

static bool become(const struct spawn_user *user)
{
    uid_t real = user->real_uid ? user->real_uid : user->uid;

    return setgroups(user->n_groups, user->groups) == 0 &&
           setresgid(user->gid, user->gid, user->gid) == 0 && setresuid(real, user->uid, real) == 0;
}

static _Noreturn void run_child(const struct spawn *how, pid_t parent)
{
    const char *const *environment = how->environment ? how->environment : (const char *[]){NULL};
    int status = NOT_STARTED;

    process_reset_signals(0);
    /* A change of user forgets the death signal, so that comes after it. */
    if (setsid() >= 0 && chdir("/") == 0 && place_descriptors(how) &&
        (!how->user || become(how->user)) &&
        (!how->death_signal ||
         (prctl(PR_SET_PDEATHSIG, how->death_signal) == 0 && getppid() == parent))) {
        status = how->call ? how->call(how->data) : 0;
        if (status != 0 || !how->argv)
            _exit(status);
        environ = (char *[]){(char *)"PATH=" SYSTEM_PATH, NULL};
        execvpe(how->program ? how->program : how->argv[0], (char *const *)how->argv,
                (char *const *)environment);
    }
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", how->argv ? how->argv[0] : "a helper");
    _exit(NOT_STARTED);
}

pid_t spawn(const struct spawn *how)
{
    pid_t parent = getpid(), child = fork();

    if (child < 0)
        return -errno;
    if (child > 0)
        return !how->orphan ? child : spawn_wait(child) == 0 ? 0 : -EAGAIN;
    if (how->orphan && (child = fork()) != 0)
        _exit(child < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    run_child(how, parent);
}

int spawn_wait(pid_t child)
{
    int status;

    if (child < 0)
        return child;
    return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 ? -errno : process_exit_code(status);
}

int spawn_kill(pid_t child)
{
    if (child <= 0)
        return -ESRCH;
    kill(child, SIGKILL);
    return spawn_wait(child);
}

int spawn_channel(int *childs_end)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    *childs_end = ends[1];
    return ends[0];
}

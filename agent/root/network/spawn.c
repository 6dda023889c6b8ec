#include "agent/root/network/spawn.h"

#include "agent/lib/channel.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define WORKER PADDOCK_LIBEXEC_DIR "/paddock-egress"
#define QUEUE_SIZE (4 << 20)

static int place_descriptors(int channel, int names_fd)
{
    /* Out of the way first, since either may hold the other's number. */
    int high_channel = fcntl(channel, F_DUPFD, CHANNEL_NAMES_FD + 1);
    int high_names = fcntl(names_fd, F_DUPFD, CHANNEL_NAMES_FD + 1);
    int null = open("/dev/null", O_RDWR);

    if (dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup2(high_channel, CHANNEL_FD) < 0 || dup2(high_names, CHANNEL_NAMES_FD) < 0)
        return -1;
    return (int)syscall(SYS_close_range, CHANNEL_NAMES_FD + 1, ~0U, 0);
}

static int become(const struct passwd *user)
{
    if (setgroups(0, NULL) < 0 || setresgid(user->pw_gid, user->pw_gid, user->pw_gid) < 0)
        return -1;
    return setresuid(user->pw_uid, user->pw_uid, user->pw_uid);
}

_Noreturn static void run_worker(const char *account, const struct passwd *user, int channel,
                                 int names_fd)
{
    const char *const arguments[] = {"paddock-egress", account, NULL};
    sigset_t none;

    sigemptyset(&none);
    if (setsid() >= 0 && chdir("/") == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
        place_descriptors(channel, names_fd) == 0 && (!user || become(user) == 0))
        execve(WORKER, (char *const *)arguments, (char *const[]){NULL});
    dprintf(STDERR_FILENO, "paddock: cannot run %s: %s\n", WORKER, strerror(errno));
    _exit(EXIT_FAILURE);
}

int spawn_worker(const char *account, int names_fd, struct spawned *worker, char **error)
{
    const struct passwd *user = NULL;
    int pair[2];

    if (geteuid() == 0 && (!(user = getpwnam(PADDOCK_EGRESS_USER)) || user->pw_uid == 0))
        return text_fail(error, -ESRCH,
                         "there is no user %s to run the network; run `paddock setup`",
                         PADDOCK_EGRESS_USER);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return text_fail(error, -errno, "cannot start the egress worker: %s", strerror(errno));

    CLEANUP(closep) int ours = pair[0];
    CLEANUP(closep) int theirs = pair[1];
    /* The worker waits when its queue is full. A long one rides out a busy moment of ours. */
    for (size_t i = 0; i < COUNT(pair); i++)
        setsockopt(pair[i], SOL_SOCKET, user ? SO_SNDBUFFORCE : SO_SNDBUF, &(int){QUEUE_SIZE},
                   sizeof(int));

    pid_t pid = fcntl(ours, F_SETFL, O_NONBLOCK) < 0 ? -1 : fork();
    if (pid < 0)
        return text_fail(error, -errno, "cannot start the egress worker: %s", strerror(errno));
    if (pid == 0)
        run_worker(account, user, theirs, names_fd);
    *worker = (struct spawned){pid, take_fd(&ours)};
    return 0;
}

bool spawn_end(struct spawned *worker)
{
    int status = -1;

    /* The status of a process that is already on its way out stays what it was. */
    kill(worker->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(worker->pid, &status, 0));
    closep(&worker->channel);
    return status != 0;
}

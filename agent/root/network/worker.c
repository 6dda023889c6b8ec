#include "agent/root/network/worker.h"

#include "agent/lib/channel.h"
#include "agent/lib/paths.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/socket.h>

#define WORKER PADDOCK_LIBEXEC_DIR "/paddock-egress"
#define QUEUE_SIZE (4 << 20)

int worker_start(const char *account, int names_fd, struct worker_process *worker, char **error)
{
    bool is_root = geteuid() == 0;
    struct spawn_user user;
    int pair[2];

    if (is_root && spawn_find_user(PADDOCK_EGRESS_USER, &user, error) < 0)
        return -ESRCH;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return text_fail(error, -errno, "cannot start the egress worker: %s", strerror(errno));

    CLEANUP(closep) int ours = pair[0];
    CLEANUP(closep) int theirs = pair[1];
    /* The worker waits when its queue is full. A long one rides out a busy moment of ours. */
    for (size_t i = 0; i < COUNT(pair); i++)
        setsockopt(pair[i], SOL_SOCKET, is_root ? SO_SNDBUFFORCE : SO_SNDBUF, &(int){QUEUE_SIZE},
                   sizeof(int));

    if (fcntl(ours, F_SETFL, O_NONBLOCK) < 0)
        return text_fail(error, -errno, "cannot start the egress worker: %s", strerror(errno));

    pid_t pid = spawn(&(struct spawn){
        .program = WORKER,
        SPAWN_ARGV("paddock-egress", account),
        .fds = {SPAWN_NULL, SPAWN_NULL,
                STDERR_FILENO, [CHANNEL_FD] = theirs, [CHANNEL_NAMES_FD] = names_fd},
        .n_fds = CHANNEL_NAMES_FD + 1,
        .user = is_root ? &user : NULL,
    });
    if (pid < 0)
        return text_fail(error, pid, "cannot start the egress worker: %m");
    *worker = (struct worker_process){pid, take_fd(&ours)};
    return 0;
}

bool worker_end(struct worker_process *worker)
{
    int status = spawn_kill(worker->pid);

    closep(&worker->channel);
    return status != 0;
}

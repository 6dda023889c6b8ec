#include "agent/limit/tether.h"

#include "agent/lib/allowlist.h"
#include "agent/lib/cgroup.h"
#include "agent/lib/cleanup.h"
#include "agent/lib/path.h"
#include "agent/lib/spawn.h"
#include "agent/limit/manager.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

/* In both processes. */
#define CHANNEL_FD 3
#define KILL_TRIES 30
#define SECOND_LOOK_MS 1000

static int stand_by(void *group)
{
    struct pollfd sources[] = {{CHANNEL_FD, POLLIN}, {-1, POLLIN}};
    struct signalfd_siginfo caught = {0};
    sigset_t all;

    prctl(PR_SET_NAME, "paddock-tether");
    sigfillset(&all);
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || (sources[1].fd = signalfd(-1, &all, 0)) < 0 ||
        cgroup_move(group, getpid()) < 0 ||
        ALLOWLIST_LOAD(SYS_ppoll, SYS_read, SYS_write, SYS_sigaltstack) < 0)
        return EXIT_FAILURE;
    /* The first byte says that it is in place. */
    while (write(CHANNEL_FD, &(char){(char)caught.ssi_signo}, 1) == 1 &&
           TEMP_FAILURE_RETRY(ppoll(sources, COUNT(sources), NULL, NULL)) > 0 &&
           !sources[0].revents && read(sources[1].fd, &caught, sizeof(caught)) > 0)
        continue;
    return EXIT_SUCCESS;
}

int tether_leave(const char *group)
{
    CLEANUP(closep) int far = -1, near = spawn_channel(&far);
    int result =
        near < 0 ? near
                 : spawn(&(struct spawn){SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, SPAWN_NULL, far),
                                         .orphan = true, .call = stand_by, .data = (void *)group});

    closep(&far);
    if (result < 0 || read(near, &(char){0}, 1) != 1)
        return result < 0 ? result : -ECHILD;
    return take_fd(&near);
}

struct watch {
    const char *scope, *group;
};

/* Reading the file is what arms the next notice of a change. */
static bool has_processes(int events)
{
    char text[128] = "";

    return pread(events, text, sizeof(text) - 1, 0) > 0 && strstr(text, "populated 1");
}

static int watch(void *data)
{
    const struct watch *what = data;
    CLEANUP(freep) char *path = path_join(what->group, "cgroup.events");
    struct pollfd sources[] = {{CHANNEL_FD, POLLIN}, {open(path, O_RDONLY | O_CLOEXEC), POLLPRI}};
    long woken = 1;
    char number;

    prctl(PR_SET_NAME, "paddock-tether");
    /*
     * The kernel holds back a notice that follows another closely, and drops it with the group. So
     * each wake-up is followed by one more look.
     */
    while (has_processes(sources[1].fd) &&
           (woken = TEMP_FAILURE_RETRY(
                poll(sources, COUNT(sources), woken ? SECOND_LOOK_MS : -1))) >= 0) {
        if (!sources[0].revents)
            continue;
        if (read(CHANNEL_FD, &number, 1) != 1)
            break;
        manager_signal(what->scope, number);
    }
    for (int i = 0;
         i < KILL_TRIES && has_processes(sources[1].fd) && manager_signal(what->scope, SIGKILL) < 0;
         i++)
        sleep(1);
    return EXIT_SUCCESS;
}

int tether_watch(int stand_in, const char *scope, const char *group)
{
    return spawn(&(struct spawn){SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, SPAWN_NULL, stand_in),
                                 .orphan = true, .call = watch,
                                 .data = &(struct watch){scope, group}});
}

#include "agent/root/daemon/helpers.h"

#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

#include <signal.h>
#include <sys/syscall.h>

#define BY_PIDFD ((idtype_t)3) /* P_PIDFD, which glibc names only from 2.36 */

static const struct child {
    const char *program;
    uint64_t restart_seconds;
    int ending; /* the signal that it gets when the daemon ends */
} children[WATCH_CHILD_COUNT] = {
    [WATCH_ROUNDS] = {PADDOCK_LIBEXEC_DIR "/paddock-watch", WATCH_SCAN_SECONDS, SIGKILL},
    [WATCH_RESCUE] = {PADDOCK_LIBEXEC_DIR "/paddock-rescue", 1, SIGTERM},
};

struct watch {
    const struct child *child;
    sd_event *event;
    sd_event_source *source; /* waits for the child to end, or for the time to start another */
    int pidfd;
};

static int launch(struct watch *watch);

static void stop(struct watch *watch)
{
    int ending = watch->child->ending;
    siginfo_t end;

    watch->source = sd_event_source_disable_unref(watch->source);
    if (watch->pidfd >= 0 && syscall(SYS_pidfd_send_signal, watch->pidfd, ending, NULL, 0) == 0 &&
        ending == SIGKILL)
        waitid(BY_PIDFD, watch->pidfd, &end, WEXITED);
    closep(&watch->pidfd);
}

static int on_restart(sd_event_source *source, uint64_t now, void *data);

static int restart_later(struct watch *watch)
{
    stop(watch);
    return sd_event_add_time_relative(watch->event, &watch->source, CLOCK_MONOTONIC,
                                      watch->child->restart_seconds * 1000000, 0, on_restart,
                                      watch);
}

static int on_restart(sd_event_source *source, uint64_t now, void *data)
{
    stop(data);
    return launch(data) < 0 ? restart_later(data) : 0;
}

static int on_end(sd_event_source *source, int pidfd, uint32_t events, void *data)
{
    return restart_later(data);
}

static int launch(struct watch *watch)
{
    pid_t child = spawn(&(struct spawn){
        .program = watch->child->program,
        SPAWN_ARGV(basename(watch->child->program)),
        .environment = (const char *const *)environ,
        SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO),
        .death_signal = watch->child->ending,
    });

    if (child < 0)
        return child;
    if ((watch->pidfd = (int)syscall(SYS_pidfd_open, child, 0)) < 0)
        return -errno;
    return sd_event_add_io(watch->event, &watch->source, watch->pidfd, EPOLLIN, on_end, watch);
}

int watch_start(sd_event *event, enum watch_child which, struct watch **watch, char **error)
{
    const struct child *child = &children[which];
    struct watch *started = allocate(1, sizeof(*started));
    int result;

    *started = (struct watch){child, event, NULL, -1};
    result = access(child->program, X_OK) < 0 ? -errno : launch(started);
    if (result < 0) {
        watch_free(started);
        return text_fail(error, result, "cannot start %s: %s", child->program, strerror(-result));
    }
    *watch = started;
    return 0;
}

void watch_free(struct watch *watch)
{
    if (watch)
        stop(watch);
    free(watch);
}

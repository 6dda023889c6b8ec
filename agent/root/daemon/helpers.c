#include "agent/root/daemon/helpers.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/rate.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "agent/root/hold/file_reader.h"

#include <signal.h>
#include <sys/syscall.h>

#define BY_PIDFD ((idtype_t)3) /* P_PIDFD, which glibc names only from 2.36 */

#define PROGRAM PADDOCK_LIBEXEC_DIR "/paddock-rounds"

struct watch {
    sd_event *event;
    sd_event_source *source; /* waits for the child to end, or for the time to start another */
    int pidfd;
    sd_event_source *reader; /* the same for the file reader, which is no child */
    uint64_t reader_since;
};

static void keep_reader(struct watch *watch);

static int on_reader_due(sd_event_source *source, uint64_t now, void *data)
{
    keep_reader(data);
    return 0;
}

/*
 * The pause lets a broker come first, which has the events that a killed reader has left. The
 * longer one is for a reader that cannot start.
 */
static int on_reader_end(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct watch *watch = data;
    bool has_lasted = clock_now(CLOCK_MONOTONIC) > watch->reader_since + SECOND;

    watch->reader = sd_event_source_disable_unref(source);
    return sd_event_add_time_relative(watch->event, &watch->reader, CLOCK_MONOTONIC,
                                      has_lasted ? SECOND : WATCH_SCAN_SECONDS * SECOND, 0,
                                      on_reader_due, watch);
}

/* So that no command waits for its start. If this fails, a broker tries again and records why. */
static void keep_reader(struct watch *watch)
{
    int fd = file_reader_stand_by();

    watch->reader_since = clock_now(CLOCK_MONOTONIC);
    watch->reader = sd_event_source_disable_unref(watch->reader);
    if (fd >= 0 &&
        sd_event_add_io(watch->event, &watch->reader, fd, EPOLLIN, on_reader_end, watch) >= 0)
        sd_event_source_set_io_fd_own(watch->reader, true);
    else
        closep(&fd);
}

static int launch(struct watch *watch);

static void stop(struct watch *watch)
{
    siginfo_t end;

    watch->source = sd_event_source_disable_unref(watch->source);
    if (watch->pidfd >= 0 && syscall(SYS_pidfd_send_signal, watch->pidfd, SIGKILL, NULL, 0) == 0)
        waitid(BY_PIDFD, watch->pidfd, &end, WEXITED);
    closep(&watch->pidfd);
}

static int on_restart(sd_event_source *source, uint64_t now, void *data);

static int restart_later(struct watch *watch)
{
    stop(watch);
    return sd_event_add_time_relative(watch->event, &watch->source, CLOCK_MONOTONIC,
                                      WATCH_SCAN_SECONDS * SECOND, 0, on_restart, watch);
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
    CLEANUP(closep)
    int channel = audit_open_channel(NULL, AUDIT_BIT(AUDIT_HEARTBEAT) | AUDIT_BIT(AUDIT_STRAY));
    pid_t child;

    if (channel < 0)
        return channel;
    child = spawn(&(struct spawn){
        .program = PROGRAM,
        SPAWN_ARGV(basename(PROGRAM)),
        .environment = (const char *const *)environ,
        SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO, channel),
        .death_signal = SIGKILL,
    });
    if (child < 0)
        return child;
    if ((watch->pidfd = (int)syscall(SYS_pidfd_open, child, 0)) < 0)
        return -errno;
    return sd_event_add_io(watch->event, &watch->source, watch->pidfd, EPOLLIN, on_end, watch);
}

int watch_start(sd_event *event, struct watch **watch, char **error)
{
    struct watch *started = allocate(1, sizeof(*started));
    int result;

    *started = (struct watch){event, NULL, -1};
    result = access(PROGRAM, X_OK) < 0 ? -errno : launch(started);
    if (result < 0) {
        watch_free(started);
        return text_fail(error, result, "cannot start %s: %s", PROGRAM, strerror(-result));
    }
    keep_reader(started);
    *watch = started;
    return 0;
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    stop(watch);
    sd_event_source_disable_unref(watch->reader);
    free(watch);
}

#include "agent/root/daemon/helpers.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/rate.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "agent/lib/watch.h"
#include "agent/root/hold/file_reader.h"
#include "agent/root/loop.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#define PROGRAM PADDOCK_LIBEXEC_DIR "/paddock-rounds"
#define LONG_PAUSE (WATCH_SCAN_SECONDS * SECOND)

static int start_rounds(void)
{
    CLEANUP(closep)
    int channel = audit_open_channel(NULL, AUDIT_BIT(AUDIT_HEARTBEAT) | AUDIT_BIT(AUDIT_STRAY));
    pid_t child = channel < 0 ? channel
                              : spawn(&(struct spawn){
                                    .program = PROGRAM,
                                    SPAWN_ARGV(basename(PROGRAM)),
                                    .environment = (const char *const *)environ,
                                    SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO, channel),
                                    .death_signal = SIGKILL,
                                });

    return child < 0 ? child : (int)syscall(SYS_pidfd_open, child, 0);
}

/* The reader's pause lets a broker come first, which has the events that a killed one has left. */
static struct kept {
    int (*start)(void); /* gives a descriptor that is readable at its end */
    uint64_t pause;     /* before the next, unless this one could not even start */
    uint64_t since;
    sd_event_source *source;
} kept[] = {{start_rounds, LONG_PAUSE}, {file_reader_stand_by, SECOND}};

static int on_due(sd_event_source *source, uint64_t now, void *data);

static int on_end(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct kept *one = data;
    bool has_lasted = clock_now(CLOCK_MONOTONIC) > one->since + SECOND;

    return loop_set_timer(sd_event_source_get_event(source), &one->source,
                          has_lasted ? one->pause : LONG_PAUSE, on_due, one);
}

static int keep(sd_event *event, struct kept *one)
{
    int result = loop_watch(event, &one->source, one->start(), EPOLLIN, on_end, one);

    one->since = clock_now(CLOCK_MONOTONIC);
    if (result < 0)
        loop_set_timer(event, &one->source, LONG_PAUSE, on_due, one);
    return result;
}

static int on_due(sd_event_source *source, uint64_t now, void *data)
{
    keep(sd_event_source_get_event(source), data);
    return 0;
}

/* If the reader fails, a broker tries again and records why. */
int helpers_start(sd_event *event, char **error)
{
    int result = access(PROGRAM, X_OK) < 0 ? -errno : keep(event, &kept[0]);

    if (result < 0)
        return text_fail(error, result, "cannot start %s: %m", PROGRAM);
    keep(event, &kept[1]);
    return 0;
}

/* No heartbeat may follow the record of the daemon's end. */
void helpers_stop(void)
{
    struct pollfd end = {kept[0].source ? sd_event_source_get_io_fd(kept[0].source) : -1, POLLIN};

    if (end.fd >= 0 && syscall(SYS_pidfd_send_signal, end.fd, SIGKILL, NULL, 0) == 0)
        poll(&end, 1, -1);
    for (size_t i = 0; i < COUNT(kept); i++)
        sd_event_source_disable_unref(kept[i].source);
}

/* The two things that a sandbox's mounts cannot leave to the next round of reconcile. */
#include "agent/root/broker/sandbox.h"

#include <fcntl.h>

/* Mounts change in bursts, and on some hosts all day long. */
#define RELEASE_DELAY SECOND

static int on_automount(sd_event_source *source, int fd, uint32_t events, void *data)
{
    CLEANUP(freep) char *error = NULL;
    struct broker *broker = data;

    sandbox_reconcile(broker);
    if (broker->sandbox->views && views_serve_automount(broker->sandbox->views, &error) < 0)
        broker_log(broker, "%s", error);
    return 0;
}

/* Not the whole reconcile, whose look at the home directory would have it automounted again. */
static int on_release(sd_event_source *source, uint64_t now, void *data)
{
    CLEANUP(freep) char *error = NULL;
    struct broker *broker = data;

    sd_event_source_set_enabled(broker->sandbox->host_mounts, SD_EVENT_ONESHOT);
    if (!broker->sandbox->tick && views_let_go(broker->sandbox->views, &error) < 0 && error)
        broker_log(broker, "%s", error);
    return 0;
}

static int on_host_mounts(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct broker *broker = data;

    return broker_set_timer(broker, &broker->sandbox->release, RELEASE_DELAY, on_release, broker);
}

int sandbox_watch_mounts(struct broker *broker)
{
    CLEANUP(closep) int table = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    struct sandbox *sandbox = broker->sandbox;
    int result = table < 0 ? -errno
                           : sd_event_add_io(broker->event, &sandbox->host_mounts, table, EPOLLPRI,
                                             on_host_mounts, broker);

    if (result < 0)
        return result;
    take_fd(&table);
    sd_event_source_set_io_fd_own(sandbox->host_mounts, true);
    sd_event_source_set_enabled(sandbox->host_mounts, SD_EVENT_ONESHOT);
    return sd_event_add_io(broker->event, &sandbox->automounts, views_automount_fd(sandbox->views),
                           EPOLLIN, on_automount, broker);
}

void sandbox_free_views(struct sandbox *sandbox)
{
    sandbox->automounts = sd_event_source_disable_unref(sandbox->automounts);
    sandbox->host_mounts = sd_event_source_disable_unref(sandbox->host_mounts);
    sandbox->release = sd_event_source_disable_unref(sandbox->release);
    views_free(take_ptr(&sandbox->views));
}

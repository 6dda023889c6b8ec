/* The two things that a sandbox's mounts cannot leave to the next round of upkeep. */
#include "agent/keeper/site.h"

#include <fcntl.h>

/* Mounts change in bursts, and on some hosts all day long. */
#define RELEASE_DELAY SECOND

static int on_automount(sd_event_source *source, int fd, uint32_t events, void *data)
{
    CLEANUP(freep) char *error = NULL;
    struct keeper *keeper = data;

    site_upkeep(keeper);
    if (keeper->site->views && views_serve_automount(keeper->site->views, &error) < 0)
        keeper_log(keeper, "%s", error);
    return 0;
}

/* Not the whole upkeep, whose look at the home directory would have it automounted again. */
static int on_release(sd_event_source *source, uint64_t now, void *data)
{
    CLEANUP(freep) char *error = NULL;
    struct keeper *keeper = data;

    sd_event_source_set_enabled(keeper->site->host_mounts, SD_EVENT_ONESHOT);
    if (!keeper->site->tick && views_let_go(keeper->site->views, &error) < 0 && error)
        keeper_log(keeper, "%s", error);
    return 0;
}

static int on_host_mounts(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct keeper *keeper = data;

    return keeper_set_timer(keeper, &keeper->site->release, RELEASE_DELAY, on_release, keeper);
}

int site_watch_mounts(struct keeper *keeper)
{
    CLEANUP(closep) int table = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    struct site *site = keeper->site;
    int result = table < 0 ? -errno
                           : sd_event_add_io(keeper->event, &site->host_mounts, table, EPOLLPRI,
                                             on_host_mounts, keeper);

    if (result < 0)
        return result;
    take_fd(&table);
    sd_event_source_set_io_fd_own(site->host_mounts, true);
    sd_event_source_set_enabled(site->host_mounts, SD_EVENT_ONESHOT);
    return sd_event_add_io(keeper->event, &site->automounts, views_automount_fd(site->views),
                           EPOLLIN, on_automount, keeper);
}

void site_free_views(struct site *site)
{
    site->automounts = sd_event_source_disable_unref(site->automounts);
    site->host_mounts = sd_event_source_disable_unref(site->host_mounts);
    site->release = sd_event_source_disable_unref(site->release);
    views_free(take_ptr(&site->views));
}

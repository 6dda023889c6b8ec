#include "agent/inspect/loop.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/rate.h"

#include <sys/epoll.h>

static int sources = -1;

int loop_start(void)
{
    return (sources = epoll_create1(EPOLL_CLOEXEC)) < 0 ? -errno : sources;
}

int loop_await(struct source *source, uint32_t events)
{
    struct epoll_event event = {events, {.ptr = source}};

    return epoll_ctl(sources, EPOLL_CTL_ADD, source->fd, &event) == 0 ||
                   (errno == EEXIST && epoll_ctl(sources, EPOLL_CTL_MOD, source->fd, &event) == 0)
               ? 0
               : -errno;
}

/* Closing alone would leave it in the set while another process has the file. */
void loop_close(struct source *source)
{
    if (source->fd >= 0)
        epoll_ctl(sources, EPOLL_CTL_DEL, source->fd, NULL);
    closep(&source->fd);
}

bool loop_run(void)
{
    struct epoll_event event;
    const struct source *source;

    if (epoll_wait(sources, &event, 1, 0) != 1)
        return false;
    source = event.data.ptr;
    source->on_ready(source->data);
    return true;
}

int loop_timeout(uint64_t until)
{
    uint64_t now = until == 0 ? 0 : clock_now(CLOCK_MONOTONIC);

    return until == 0 ? -1 : until > now ? (int)((until - now) / 1000) + 1 : 0;
}

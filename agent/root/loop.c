#include "agent/root/loop.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/rate.h"

#define TIMER_ACCURACY (SECOND / 100)

int loop_watch(sd_event *event, sd_event_source **source, int fd, uint32_t events,
               sd_event_io_handler_t handler, void *data)
{
    int result;

    *source = sd_event_source_disable_unref(*source);
    if ((result = fd < 0 ? fd : sd_event_add_io(event, source, fd, events, handler, data)) >= 0)
        return sd_event_source_set_io_fd_own(*source, true);
    closep(&fd);
    return result;
}

int loop_set_timer(sd_event *event, sd_event_source **timer, uint64_t delay,
                   sd_event_time_handler_t handler, void *data)
{
    *timer = sd_event_source_disable_unref(*timer);
    return sd_event_add_time_relative(event, timer, CLOCK_MONOTONIC, delay, TIMER_ACCURACY, handler,
                                      data);
}

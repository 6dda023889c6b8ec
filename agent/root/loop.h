/* The two ways in which root's event loops wait. Both give 0 or a negative errno. */
#pragma once

#include <systemd/sd-event.h>

/* In place of what *source has waited for. Takes the descriptor, which may be an error. */
int loop_watch(sd_event *event, sd_event_source **source, int fd, uint32_t events,
               sd_event_io_handler_t handler, void *data);

/* Makes or moves a timer that fires once, so many microseconds from now. */
int loop_set_timer(sd_event *event, sd_event_source **timer, uint64_t delay,
                   sd_event_time_handler_t handler, void *data);

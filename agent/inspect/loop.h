/*
 * The event loop of the recorder and the file reader. sd-event would have each account load
 * libsystemd and its libraries, in the path of its first command.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It must stay in place while it is in the loop. */
struct source {
    int fd; /* or -1 */
    void (*on_ready)(void *data);
    void *data;
};

/* Gives a descriptor that is readable while a source is ready. */
int loop_start(void);

/* Adds the source, or changes the epoll events that it waits for. */
int loop_await(struct source *source, uint32_t events);
/* Takes it out, and closes its descriptor. */
void loop_close(struct source *source);

/* Runs one source. Gives false at once if none is ready. */
bool loop_run(void);

/* For poll(): the milliseconds until that time of the monotonic clock, or -1 for 0. */
int loop_timeout(uint64_t until);

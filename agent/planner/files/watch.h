/* The process's one inotify instance. Whoever cannot get a watch has to compare times instead. */
#pragma once

#include <stdbool.h>
#include <sys/inotify.h>
#include <sys/queue.h>

#define WATCH_NAMES (IN_CREATE | IN_DELETE | IN_MOVE)
#define WATCH_SELF (IN_MOVE_SELF | IN_DELETE_SELF)

/* Part of what it is for. Starts with only the function set. */
struct watcher {
    /* Also gets the events that others have asked for; and one with no name, if some were lost. */
    void (*on_event)(struct watcher *watcher, const struct inotify_event *event);
    struct watch *watch; /* NULL without one */
    LIST_ENTRY(watcher) link;
};

/* Until this is called, nothing can be watched. */
void watch_start(void);
/* Watches this file in place of any other. Gives its number, or -1. */
int watch_set(struct watcher *watcher, int fd, unsigned events);
int watch_number(const struct watcher *watcher);
void watch_clear(struct watcher *watcher);
/* Hands out the events that have come. */
void watch_catch_up(void);

/*
 * The process's one source of file events: inotify, and for the folders past its share a fanotify
 * group of root's making. Whoever cannot get a watch has to compare times instead.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/inotify.h>
#include <sys/queue.h>

#define WATCH_NAMES (IN_CREATE | IN_DELETE | IN_MOVE)
#define WATCH_SELF (IN_MOVE_SELF | IN_DELETE_SELF)
/* In a mask: the event is a real file's, below a task's layer. */
#define WATCH_BELOW IN_ONESHOT
/* In microseconds, the least time between two looks at the events. */
#define WATCH_REST 2000

/* Part of what it is for. Starts with only the function set. */
struct watcher {
    /*
     * Also gets the events that others have asked for. The name is empty for the file itself, or if
     * events were lost. Gives whether this one is news.
     */
    bool (*on_event)(struct watcher *watcher, unsigned mask, const char *name);
    struct watch *watch; /* NULL without one */
    LIST_ENTRY(watcher) link;
    struct twin *twin; /* in a task, on the real file; see below.h */
};

/* Takes an inotify instance that does not block. Until then, nothing can be watched. */
void watch_start(int inotify);
/* Watches this file in place of any other. Gives whether it could. */
bool watch_set(struct watcher *watcher, int fd, unsigned events);
/* The same for the names in one of very many folders. Gives 0, or -EAGAIN between jobs. */
int watch_set_folder(struct watcher *watcher, int fd);
/* Tells one watched file from another. 0 without a watch. */
uint64_t watch_key(const struct watcher *watcher);
void watch_clear(struct watcher *watcher);
/* Hands out the events that have come. */
void watch_catch_up(void);

/* Waits until there is any event, or `other` is readable. The time is as for poll(). */
void watch_await_any(int other, int milliseconds);

/*
 * Rests, and then hands out events until one is news, if none has been since the last call. Gives
 * false once `other` is readable, or at the deadline: a time of CLOCK_MONOTONIC.
 */
bool watch_await_news(int other, uint64_t rest, uint64_t deadline);

/*
 * Takes held calls from seccomp listeners the moment they come. Until a call is taken, any signal
 * makes it fail with EINTR, which no program expects of execve; dash does not retry it. So a
 * real-time thread waits on every listener, and does nothing else. The main thread also waits on
 * the one that was last used, which on a quiet host saves each call the trip to another processor.
 */
#pragma once

#include <linux/seccomp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#define NOTIFY_SET_FLAGS SECCOMP_IOW(4, __u64) /* Linux 6.6 */
#define NOTIFY_INPUTS 2

/* The caller's. It must last, and stay open, until an item says that it has ended. */
struct notify_listener {
    int fd;
    void *owner;
};

struct notify_item {
    struct notify_listener *listener;
    bool ended; /* no process has the filter any more, and no item follows */
    struct seccomp_notif notice;
};

/* The new thread inherits the caller's priority, and the caller goes on with an ordinary one. */
int notify_start(void);
int notify_add(struct notify_listener *listener);

/* What to poll for. After that, notify_next() says whether there is an item. */
void notify_inputs(struct pollfd inputs[NOTIFY_INPUTS]);
bool notify_next(const struct pollfd inputs[NOTIFY_INPUTS], struct notify_item *item);

/* Lets a held call go on, or fails it with a negative errno. */
void notify_answer(int listener, uint64_t id, int error);

/*
 * Takes held calls from seccomp listeners the moment they come. Until a call is taken, any signal
 * makes it fail with EINTR, which no program expects of execve; dash does not retry it. So a
 * real-time thread takes them, and does nothing else. It lasts as long as the process.
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

#define NOTIFY_SET_FLAGS SECCOMP_IOW(4, __u64) /* Linux 6.6 */

struct notify {
    int listeners; /* an epoll set */
    int items[2];  /* a pipe of struct notify_item; the caller reads from the first */
};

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

int notify_start(struct notify *notify);
int notify_add(struct notify *notify, struct notify_listener *listener);

/* Lets a held call go on, or fails it with a negative errno. */
void notify_answer(int listener, uint64_t id, int error);

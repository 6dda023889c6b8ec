#include "agent/inspect/notify.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#define SYNC_WAKE_UP 1UL

static void take(const struct notify *notify, const struct epoll_event *event)
{
    struct notify_item item = {event->data.ptr, event->events & EPOLLHUP};
    int fd = item.listener->fd;

    if (item.ended)
        epoll_ctl(notify->listeners, EPOLL_CTL_DEL, fd, NULL);
    else if (!(event->events & EPOLLIN) || ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, &item.notice) < 0)
        return;
    /* A call that was taken and is never answered would wait for good. */
    if (TEMP_FAILURE_RETRY(write(notify->items[1], &item, sizeof(item))) != sizeof(item))
        abort();
}

static _Noreturn void *run(void *notify)
{
    for (;;) {
        struct epoll_event event;

        if (epoll_wait(((struct notify *)notify)->listeners, &event, 1, -1) == 1)
            take(notify, &event);
    }
}

int notify_start(struct notify *notify)
{
    pthread_t thread;
    int error;

    notify->listeners = epoll_create1(EPOLL_CLOEXEC);
    if (notify->listeners < 0 || pipe2(notify->items, O_CLOEXEC) < 0)
        return -errno;
    if ((error = pthread_create(&thread, NULL, run, notify)) != 0)
        return -error;
    /* Some containers refuse this, which only makes EINTR likelier. */
    pthread_setschedparam(thread, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    return -pthread_detach(thread);
}

int notify_add(struct notify *notify, struct notify_listener *listener)
{
    struct epoll_event event = {EPOLLIN, {.ptr = listener}};

    /* Asks that a caller and its answerer wake on the CPU that the other is about to give up. */
    ioctl(listener->fd, NOTIFY_SET_FLAGS, SYNC_WAKE_UP);
    return epoll_ctl(notify->listeners, EPOLL_CTL_ADD, listener->fd, &event) < 0 ? -errno : 0;
}

void notify_answer(int listener, uint64_t id, int error)
{
    struct seccomp_notif_resp answer = {
        .id = id, .error = error, .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};

    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

#include "agent/inspect/notify.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#define SYNC_WAKE_UP 1UL

static int listeners; /* an epoll set */
static int items[2];  /* a pipe of struct notify_item, from the thread */
static pthread_mutex_t taking;
static struct notify_listener *last_used;

/* The request would wait for the next call if the other thread had taken this one. */
static bool take(struct notify_item *item)
{
    struct pollfd listener = {item->listener->fd, POLLIN};
    bool is_taken;

    pthread_mutex_lock(&taking);
    is_taken = poll(&listener, 1, 0) == 1 && (listener.revents & POLLIN) &&
               ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, &item->notice) == 0;
    pthread_mutex_unlock(&taking);
    return is_taken;
}

static void pass_on(const struct epoll_event *event)
{
    struct notify_item item = {event->data.ptr, event->events & EPOLLHUP};

    if (item.ended)
        epoll_ctl(listeners, EPOLL_CTL_DEL, item.listener->fd, NULL);
    else if (!take(&item))
        return;
    /* A call that was taken and is never answered would wait for good. */
    if (TEMP_FAILURE_RETRY(write(items[1], &item, sizeof(item))) != sizeof(item))
        abort();
}

static _Noreturn void *run(void *unused)
{
    for (;;) {
        struct epoll_event event;

        if (epoll_wait(listeners, &event, 1, -1) == 1)
            pass_on(&event);
    }
}

int notify_start(void)
{
    pthread_mutexattr_t kind;
    pthread_t thread;
    int error;

    listeners = epoll_create1(EPOLL_CLOEXEC);
    if (listeners < 0 || pipe2(items, O_CLOEXEC) < 0)
        return -errno;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    if (pthread_mutex_init(&taking, &kind) != 0)
        pthread_mutex_init(&taking, NULL);
    if ((error = pthread_create(&thread, NULL, run, NULL)) != 0)
        return -error;
    if (sched_getscheduler(0) == SCHED_FIFO &&
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) < 0)
        return -errno;
    return -pthread_detach(thread);
}

int notify_add(struct notify_listener *listener)
{
    struct epoll_event event = {EPOLLIN, {.ptr = listener}};

    /* A caller and its answerer then wake on the processor that the other is about to give up.
     * The kernel passes that on through poll(), and not through epoll. */
    ioctl(listener->fd, NOTIFY_SET_FLAGS, SYNC_WAKE_UP);
    if (epoll_ctl(listeners, EPOLL_CTL_ADD, listener->fd, &event) < 0)
        return -errno;
    last_used = listener;
    return 0;
}

void notify_inputs(struct pollfd inputs[NOTIFY_INPUTS])
{
    inputs[0] = (struct pollfd){items[0], POLLIN};
    inputs[1] = (struct pollfd){last_used ? last_used->fd : -1, POLLIN};
}

bool notify_next(const struct pollfd inputs[NOTIFY_INPUTS], struct notify_item *item)
{
    if (inputs[0].revents && read(items[0], item, sizeof(*item)) == sizeof(*item)) {
        last_used = item->ended ? NULL : item->listener;
        return true;
    }
    if (inputs[1].revents & POLLHUP)
        last_used = NULL;
    *item = (struct notify_item){last_used};
    return (inputs[1].revents & POLLIN) && last_used && take(item);
}

void notify_answer(int listener, uint64_t id, int error)
{
    struct seccomp_notif_resp answer = {
        .id = id, .error = error, .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};

    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

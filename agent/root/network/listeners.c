#include "agent/root/network/listeners.h"

#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/network/inside.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#define TURN_AWAY_MAX 256
#define HOST_PORTS_MAX 10000 /* as many as one settings file can list */

static const struct {
    enum channel_role role;
    uint16_t port;
} fixed[] = {
    {ROLE_PROXY, SANDBOX_HTTP_PORT},
    {ROLE_PROXY, SANDBOX_SOCKS_PORT},
    {ROLE_TRANSPARENT, INSIDE_TRANSPARENT_PORT},
    {ROLE_RESOLVER, INSIDE_RESOLVER_PORT},
    {ROLE_RESOLVER_TCP, INSIDE_RESOLVER_PORT},
};

static int add(struct listeners *listeners, int family, enum channel_role role, uint16_t port)
{
    int type = role == ROLE_RESOLVER ? SOCK_DGRAM : SOCK_STREAM;
    CLEANUP(closep) int fd = inside_listen(listeners->netns_fd, family, type, port);
    struct listener *listener;

    if (fd < 0)
        return fd;
    if (epoll_ctl(listeners->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}) < 0)
        return -errno;
    listener = allocate(1, sizeof(*listener));
    *listener = (struct listener){.fd = take_fd(&fd), .role = role, .port = port};
    LIST_INSERT_HEAD(&listeners->all, listener, link);
    return 0;
}

static void drop(struct listeners *listeners, struct listener *listener)
{
    epoll_ctl(listeners->epoll_fd, EPOLL_CTL_DEL, listener->fd, NULL);
    close(listener->fd);
    LIST_REMOVE(listener, link);
    free(listener);
}

int listeners_open(struct listeners *listeners, int netns_fd, char **error)
{
    *listeners = (struct listeners){
        .netns_fd = fcntl(netns_fd, F_DUPFD_CLOEXEC, 0),
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
    };
    if (listeners->netns_fd < 0 || listeners->epoll_fd < 0)
        return text_fail(error, -errno, "cannot open the sandbox's network: %s", strerror(errno));
    for (size_t i = 0; i < COUNT(fixed); i++) {
        int result = add(listeners, AF_INET, fixed[i].role, fixed[i].port);

        if (result < 0)
            return text_fail(
                error, result,
                "cannot listen on port %u in the sandbox: %m; if a process there holds "
                "it, end that with `paddock stop`",
                fixed[i].port);
    }
    return 0;
}

void listeners_close(struct listeners *listeners)
{
    for (struct listener *listener = LIST_FIRST(&listeners->all), *next; listener;
         listener = next) {
        next = LIST_NEXT(listener, link);
        drop(listeners, listener);
    }
    closep(&listeners->netns_fd);
    closep(&listeners->epoll_fd);
}

static void share(struct listeners *listeners, uint16_t port)
{
    struct listener *listener;
    int result = 0;

    LIST_FOREACH (listener, &listeners->all, link) {
        if (listener->port == port && listener->role == ROLE_HOST_PORT)
            return;
        if (listener->port == port && port != INSIDE_RESOLVER_PORT)
            result = -EADDRINUSE;
    }
    if (result == 0 && port != INSIDE_RESOLVER_PORT) /* The resolver's socket serves for that. */
        result = add(listeners, AF_INET, ROLE_HOST_PORT, port);
    if (result < 0)
        fprintf(stderr, "paddock: cannot share the host's port %u with the sandbox: %s\n", port,
                strerror(-result));
    else
        add(listeners, AF_INET6, ROLE_HOST_PORT, port); /* The kernel may have no IPv6. */
}

void listeners_set_host_ports(struct listeners *listeners, const struct wire_message *request)
{
    size_t count = 0;

    for (struct listener *listener = LIST_FIRST(&listeners->all), *next; listener;
         listener = next) {
        next = LIST_NEXT(listener, link);
        if (listener->role == ROLE_HOST_PORT &&
            !wire_has(request, WIRE_NUMBER, TEXT_OF(listener->port)))
            drop(listeners, listener);
    }
    WIRE_EACH (port, request, WIRE_NUMBER)
        if (wire_number(port) > 0 && wire_number(port) <= UINT16_MAX && count++ < HOST_PORTS_MAX)
            share(listeners, wire_number(port));
}

bool listeners_are_wanted(const struct listeners *listeners)
{
    struct epoll_event event;

    return epoll_wait(listeners->epoll_fd, &event, 1, 0) > 0;
}

static bool turn_away_one(const struct listener *listener)
{
    if (listener->role == ROLE_RESOLVER)
        return recv(listener->fd, NULL, 0, 0) >= 0;

    CLEANUP(closep) int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
    return fd >= 0;
}

void listeners_turn_away(const struct listeners *listeners)
{
    struct listener *listener;

    LIST_FOREACH (listener, &listeners->all, link)
        for (int i = 0; i < TURN_AWAY_MAX && turn_away_one(listener); i++)
            continue;
}

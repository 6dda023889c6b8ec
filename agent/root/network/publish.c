#include "agent/root/network/publish.h"

#include "agent/lib/plan_protocol.h"
#include "agent/root/loop.h"
#include "agent/root/network/inside.h"

#include <netinet/in.h>
#include <poll.h>

/* Loopback answers at once, unless the server's queue is full. */
#define CONNECT_PATIENCE_MS 20

struct published {
    LIST_ENTRY(published) link;
    struct egress *egress;
    sd_event_source *source; /* NULL while the host's port cannot be had */
    uint16_t port, host_port;
    bool is_logged;
    char text[16]; /* as in the terms */
};

/* Node and others listen only on the first address that "localhost" has. */
static int connect_inside(const struct published *published, int family)
{
    const struct sockaddr_in ipv4 = {AF_INET, htons(published->port), {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr_in6 ipv6 = {AF_INET6, htons(published->port),
                                      .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    CLEANUP(closep)
    int fd = inside_socket(published->egress->listeners.netns_fd, family,
                           SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct pollfd connected = {fd, POLLOUT};

    if ((family == AF_INET ? connect(fd, (const struct sockaddr *)&ipv4, sizeof(ipv4))
                           : connect(fd, (const struct sockaddr *)&ipv6, sizeof(ipv6))) < 0 &&
        errno != EINPROGRESS)
        return -errno;
    return poll(&connected, 1, CONNECT_PATIENCE_MS) < 0 || (connected.revents & POLLERR)
               ? -ECONNREFUSED
               : take_fd(&fd);
}

static int on_visitor(sd_event_source *source, int fd, uint32_t events, void *data)
{
    const struct published *published = data;
    CLEANUP(closep) int outer = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC), inner = -1;
    struct channel_packet packet = {{CHANNEL_VISITOR, published->port, published->host_port}};
    const struct listener *own;

    /* A visitor must not get the account's way out. */
    LIST_FOREACH (own, &published->egress->listeners.all, link)
        if (own->port == published->port)
            return 0;
    if (outer < 0 || ((inner = connect_inside(published, AF_INET)) < 0 &&
                      (inner = connect_inside(published, AF_INET6)) < 0))
        return 0;
    published->egress->order(published->egress, &packet, outer);
    packet.header.type = CHANNEL_VISITED;
    published->egress->order(published->egress, &packet, inner);
    return 0;
}

static int listen_on_host(struct published *published)
{
    const struct sockaddr_in address = {
        AF_INET, htons(published->host_port), {htonl(INADDR_LOOPBACK)}};
    CLEANUP(closep) int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -errno;
    return loop_watch(published->egress->event, &published->source, take_fd(&fd), EPOLLIN,
                      on_visitor, published);
}

static void drop(struct published *published)
{
    sd_event_source_disable_unref(published->source);
    LIST_REMOVE(published, link);
    free(published);
}

static struct published *find_or_add(struct egress *egress, const char *text)
{
    struct published *published;
    char *rest;

    LIST_FOREACH (published, &egress->published, link)
        if (streq(published->text, text))
            return published;
    published = allocate(1, sizeof(*published));
    published->egress = egress;
    published->port = strtoul(text, &rest, 10);
    published->host_port = strtoul(rest, NULL, 10);
    snprintf(published->text, sizeof(published->text), "%s", text);
    LIST_INSERT_HEAD(&egress->published, published, link);
    return published;
}

void egress_publish_ports(struct egress *egress, const struct wire_message *terms)
{
    for (struct published *one = LIST_FIRST(&egress->published), *next; one; one = next) {
        next = LIST_NEXT(one, link);
        if (wire_has(terms, POLICY_PUBLISHED, one->text))
            continue;
        egress->order(
            egress, &(struct channel_packet){{CHANNEL_UNPUBLISHED, one->port, one->host_port}}, -1);
        drop(one);
    }
    WIRE_EACH (text, terms, POLICY_PUBLISHED) {
        struct published *one = find_or_add(egress, text);
        int result = one->source ? 0 : listen_on_host(one);

        if (result < 0 && !one->is_logged)
            fprintf(stderr, "paddock: cannot publish a port of %s as the host's port %u: %s\n",
                    egress->account, one->host_port, strerror(-result));
        one->is_logged = result < 0;
    }
}

bool egress_has_published(const struct egress *egress)
{
    const struct published *one;

    LIST_FOREACH (one, &egress->published, link)
        if (!one->source)
            return false;
    return true;
}

void publish_close(struct egress *egress)
{
    for (struct published *one = LIST_FIRST(&egress->published), *next; one; one = next) {
        next = LIST_NEXT(one, link);
        drop(one);
    }
}

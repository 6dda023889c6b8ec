#include "agent/proxy/resolver.h"

#include "agent/lib/cleanup.h"
#include "agent/proxy/worker.h"

#include <ares.h>
#include <err.h>
#include <linux/rtnetlink.h>
#include <resolv.h>
#include <sys/stat.h>

#define TIMEOUT_MS 2000
#define TRIES 3

struct watch {
    LIST_ENTRY(watch) link;
    sd_event_source *source;
};

struct resolver {
    sd_event_source *timer;
    ares_channel channel;
    struct stat configuration; /* that the channel was made from */
    LIST_HEAD(, watch) watches;
    size_t n_running;
    bool is_processing;

    int changes_fd; /* readable once the host's addresses have changed */
    struct address_set own;
};

static void set_timer(struct resolver *resolver)
{
    struct timeval storage;
    const struct timeval *wait = ares_timeout(resolver->channel, NULL, &storage);

    if (wait)
        sd_event_source_set_time_relative(resolver->timer, wait->tv_sec * SECOND + wait->tv_usec);
    sd_event_source_set_enabled(resolver->timer, wait ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

static void process(struct resolver *resolver, int readable, int writable)
{
    resolver->is_processing = true;
    ares_process_fd(resolver->channel, readable, writable);
    resolver->is_processing = false;
    set_timer(resolver);
}

static int on_socket(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    process(userdata, events & ~EPOLLOUT ? fd : ARES_SOCKET_BAD,
            events & EPOLLOUT ? fd : ARES_SOCKET_BAD);
    return 0;
}

static int on_timer(sd_event_source *source, uint64_t now, void *userdata)
{
    process(userdata, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    return 0;
}

/* Should a watch fail, its queries time out. */
static void on_interest(void *userdata, ares_socket_t fd, int read, int write)
{
    struct resolver *resolver = userdata;
    uint32_t events = (read ? EPOLLIN : 0) | (write ? EPOLLOUT : 0);
    struct watch *watch;

    LIST_FOREACH (watch, &resolver->watches, link)
        if (sd_event_source_get_io_fd(watch->source) == fd)
            break;
    if (watch && events) {
        sd_event_source_set_io_events(watch->source, events);
    } else if (watch) {
        LIST_REMOVE(watch, link);
        sd_event_source_disable_unref(watch->source);
        free(watch);
    } else if (events) {
        watch = allocate(1, sizeof(*watch));
        if (sd_event_add_io(sd_event_source_get_event(resolver->timer), &watch->source, fd, events,
                            on_socket, resolver) < 0)
            free(watch);
        else
            LIST_INSERT_HEAD(&resolver->watches, watch, link);
    }
}

/* Makes the channel, and makes it anew at a quiet time after resolv.conf has changed. */
static int configure(struct resolver *resolver)
{
    struct ares_options options = {
        .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
        .timeout = TIMEOUT_MS,
        .tries = TRIES,
        .lookups = (char[]){"fb"},
        .sock_state_cb = on_interest,
        .sock_state_cb_data = resolver,
    };
    const struct stat *known = &resolver->configuration;
    struct stat current = {0};
    ares_channel channel;

    stat(_PATH_RESCONF, &current);
    if (resolver->channel &&
        (resolver->n_running > 0 || resolver->is_processing ||
         (current.st_ino == known->st_ino &&
          memcmp(&current.st_mtim, &known->st_mtim, sizeof(current.st_mtim)) == 0)))
        return ARES_SUCCESS;

    /* ARES_OPT_DOMAINS with none, because older releases search in spite of the flag. */
    int status =
        ares_init_options(&channel, &options,
                          ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS |
                              ARES_OPT_DOMAINS | ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS)
        return status;
    if (resolver->channel)
        ares_destroy(resolver->channel);
    resolver->channel = channel;
    resolver->configuration = current;
    return ARES_SUCCESS;
}

static void take_family(struct lookup *lookup, const struct ares_addrinfo *result, int family)
{
    size_t limit = lookup->count + LOOKUP_ADDRESSES_MAX / 2;

    for (const struct ares_addrinfo_node *node = result->nodes; node; node = node->ai_next)
        if (node->ai_family == family && lookup->count < limit)
            lookup->count += address_from_socket(node->ai_addr, &lookup->addresses[lookup->count]);
}

static void on_result(void *userdata, int status, int timeouts, struct ares_addrinfo *result)
{
    struct lookup *lookup = userdata;

    if (result) {
        take_family(lookup, result, AF_INET);
        take_family(lookup, result, AF_INET6);
        ares_freeaddrinfo(result);
    }
    if (lookup->count == 0)
        lookup->failure = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    lookup->finished = true;
    lookup->resolver->n_running--;
    if (lookup->released)
        free(lookup);
    else if (lookup->wake)
        lookup->wake(lookup->userdata);
}

struct lookup *resolver_look_up(struct resolver *resolver, const char *name,
                                void (*wake)(void *userdata), void *userdata)
{
    /* Sorting would connect a socket to each address before it has been checked. */
    const struct ares_addrinfo_hints hints = {ARES_AI_NOSORT, AF_UNSPEC, SOCK_STREAM};
    struct lookup *lookup = allocate(1, sizeof(*lookup));
    int status = configure(resolver);

    if (status != ARES_SUCCESS || resolver->n_running >= WORKER_CONNECTIONS_MAX) {
        lookup->finished = true;
        lookup->failure = status != ARES_SUCCESS ? ares_strerror(status) : "too many look-ups";
        return lookup;
    }
    lookup->resolver = resolver;
    resolver->n_running++;
    ares_getaddrinfo(resolver->channel, name, NULL, &hints, on_result, lookup);
    lookup->wake = wake;
    lookup->userdata = userdata;
    set_timer(resolver);
    return lookup;
}

void resolver_release(struct lookup *lookup)
{
    if (lookup && !lookup->finished)
        lookup->released = true;
    else
        free(lookup);
}

const struct address_set *resolver_own_addresses(struct resolver *resolver)
{
    bool changed = !resolver->own.items;

    while (recv(resolver->changes_fd, NULL, 0, MSG_DONTWAIT) >= 0 || errno == ENOBUFS)
        changed = true;
    if (changed && address_list_own(&resolver->own) < 0)
        err(EXIT_FAILURE, "cannot list this machine's addresses");
    return &resolver->own;
}

int resolver_new(sd_event *event, struct resolver **resolver)
{
    const struct sockaddr_nl groups = {AF_NETLINK,
                                       .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
    CLEANUP(closep) int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    CLEANUP(freep) struct resolver *made = allocate(1, sizeof(*made));

    if (fd < 0 || bind(fd, (const struct sockaddr *)&groups, sizeof(groups)) < 0)
        return -errno;
    if (ares_library_init(ARES_LIB_INIT_ALL) != ARES_SUCCESS)
        return -EIO;

    int result =
        sd_event_add_time(event, &made->timer, CLOCK_MONOTONIC, UINT64_MAX, 0, on_timer, made);
    if (result < 0)
        return result;
    made->changes_fd = take_fd(&fd);
    *resolver = take_ptr(&made);
    return 0;
}

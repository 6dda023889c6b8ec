/*
 * The sockets on which the sandbox reaches the worker. The root side keeps them, so they outlast a
 * worker, and nothing inside can take their ports in between.
 */
#pragma once

#include "agent/lib/channel.h"
#include "agent/lib/message.h"

#include <stdbool.h>
#include <sys/queue.h>

struct listener {
    LIST_ENTRY(listener) link;
    int fd;
    enum channel_role role;
    uint16_t port;
};

struct listeners {
    LIST_HEAD(, listener) all;
    int netns_fd;
    int epoll_fd; /* readable while anything waits on any of them */
};

/* Copies the descriptor. Call listeners_close() after a failure too. */
int listeners_open(struct listeners *listeners, int netns_fd, char **error);
void listeners_close(struct listeners *listeners);

/* Makes the shared ports those of an ASK_NETWORK. One that is taken is logged. */
void listeners_set_host_ports(struct listeners *listeners, const struct wire_message *request);

bool listeners_are_wanted(const struct listeners *listeners);

/* Turns away what is waiting, when nothing will serve it. */
void listeners_turn_away(const struct listeners *listeners);

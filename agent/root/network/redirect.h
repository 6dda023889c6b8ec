/* The transparent route's part in the kernel. It touches only the namespace that it is given. */
#pragma once

#include "agent/lib/message.h"

#include <netinet/in.h>

/*
 * Sends TCP to the worker's port unless it is for 127.0.0.0/8, which stays the sandbox's own. It
 * also routes the addresses that stand for names. A second call changes nothing.
 */
int redirect_install(int netns_fd);

/*
 * Gives the namespace a route to each range of an ASK_NETWORK, so that connections to them are
 * redirected too. Every other address stays unreachable.
 */
int redirect_route(int netns_fd, const struct wire_message *request);

/* The first step of redirect_install(). A batch is atomic, so a table that exists already is whole.
 */
int redirect_make_table(int netns_fd);

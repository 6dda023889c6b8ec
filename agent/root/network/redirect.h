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

/* Tries that in a namespace of its own. *error says what the kernel lacks. The caller frees it. */
int egress_probe_redirect(char **error);

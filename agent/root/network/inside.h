/* Sockets in a sandbox's network namespace, made from outside it. */
#pragma once

#include <stdint.h>

#define INSIDE_TRANSPARENT_PORT 3129
#define INSIDE_RESOLVER_PORT 53

/* For `netns_fd`: a new namespace that lasts as long as the socket. */
#define INSIDE_NEW_NAMESPACE (-1)

/* A new close-on-exec socket, or a negative errno. */
int inside_socket(int netns_fd, int family, int type, int protocol);

/* A non-blocking socket on that family's loopback address, which a successor may bind as well. */
int inside_listen(int netns_fd, int family, int type, uint16_t port);

/* The sockets of the readers that outlast the daemon. Nothing here waits for a reader. */
#pragma once

#include "agent/lib/message.h"

/* Each gives a descriptor, which the caller closes. The second takes the path over. */
int reach_connect(const char *path); /* blocking */
int reach_listen(const char *path);

/* Whether reach_connect() has failed because no reader is there. */
static inline bool reach_is_absent(int result)
{
    return result == -ENOENT || result == -ECONNREFUSED;
}

/* Sends the first message of a connection. */
int reach_send(int fd, struct wire_message *message);

/* The network namespaces in which the host has processes, apart from this process's own. */
#pragma once

#include "agent/root/mounts/scan.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct network {
    ino_t id;
    pid_t member;
    bool sandbox; /* it is a base's, or nested in the account's */
};

/* All zeroes at first. */
struct networks {
    struct network *all;
    size_t count;
    struct scan scan;
};

int networks_update(struct networks *networks, int proc, uid_t account);

/* A socket that belongs to that namespace, or a negative errno: -ESRCH if its member has gone. */
int networks_socket(const struct network *network, int proc, int family, int type, int protocol);

void networks_clear(struct networks *networks);

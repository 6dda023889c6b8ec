/* What views have to know of the host: its mounts, and the sockets and pipes that its processes
 * use. */
#pragma once

#include "agent/lib/message.h"
#include "agent/root/mounts/follow.h"
#include "agent/root/mounts/pipes.h"
#include "agent/root/mounts/sockets.h"

struct host {
    struct follower follower;
    struct sockets sockets;
    struct pipes pipes;
    struct list paths;        /* of both */
    unsigned sockets_version; /* changes with that list */
};

int host_open(struct host *host, const struct stage *stage);
void host_close(struct host *host);
/* These two catch up. The caller has assumed the account's identity. */
int host_follow_mounts(struct host *host, char **error);
int host_follow_sockets(struct host *host, uid_t account, char **error);

static inline unsigned host_version(const struct host *host)
{
    return 1 + host->follower.version + host->sockets_version;
}

/* Adds the news for a helper, unless `*known` is that version already. */
void host_add_news(const struct host *host, unsigned *known, struct wire_message *message);

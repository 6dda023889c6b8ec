/* What is known of the host: its sockets, and what the broker has told of its mounts. */
#pragma once

#include "agent/lib/list.h"
#include "agent/lib/message.h"
#include "agent/session/files/walk.h"

/* All zeroes at first. */
struct host_news {
    struct list sockets, foreign_mounts;
    unsigned mounts_version;
    unsigned version; /* changes with any of those */
};

/* Takes any news from a message. After a change of mounts the walks are read again. */
void host_news_take(struct host_news *news, const struct wire_message *message,
                    struct walks *walks);
int host_news_list_sockets(struct host_news *news, char **error);
void host_news_clear(struct host_news *news);

/* What is known of the host: its sockets, and what the broker has told of its mounts. */
#pragma once

#include "agent/lib/list.h"
#include "agent/lib/message.h"
#include "agent/session/files/walk.h"
#include "agent/session/files/watch.h"

/* All zeroes at first. */
struct host_news {
    struct watcher on_bell; /* see HOST_SOCKETS_BELL */
    int bell;               /* open if that has a watch */
    bool has_rung;          /* since the sockets were listed */
    struct list sockets, foreign_mounts;
    unsigned mounts_version;
    unsigned version; /* changes with any of those */
};

/* Takes any news from a message. After a change of mounts the walks are read again. */
void host_news_take(struct host_news *news, const struct wire_message *message,
                    struct walks *walks);
int host_news_list_sockets(struct host_news *news, char **error);
/* Starts to hear the bell, if it does not yet. Only during a job. */
void host_news_listen(struct host_news *news, int host_root);
/* Whether an event will tell of the next socket. */
bool host_news_is_heard(const struct host_news *news);
void host_news_clear(struct host_news *news);

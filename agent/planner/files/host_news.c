#include "agent/planner/files/host_news.h"

#include "agent/lib/plan_protocol.h"

void host_news_clear(struct host_news *news)
{
    list_clear(&news->sockets);
    list_clear(&news->foreign_mounts);
}

void host_news_take(struct host_news *news, const struct wire_message *message, struct walks *walks)
{
    unsigned mounts_version = wire_get_bits(message, FIELD_MOUNTS);

    if (!wire_get(message, FIELD_MOUNTS))
        return;
    if (mounts_version != news->mounts_version)
        walks_distrust(walks);
    host_news_clear(news);
    WIRE_EACH (path, message, FIELD_HOST_SOCKET)
        list_add(&news->sockets, path);
    WIRE_EACH (path, message, FIELD_MOUNT)
        list_add(&news->foreign_mounts, path);
    news->mounts_version = mounts_version;
    news->version++;
}

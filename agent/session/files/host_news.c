#include "agent/session/files/host_news.h"

#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/session/files/host_sockets.h"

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
    list_clear(&news->foreign_mounts);
    WIRE_EACH (path, message, FIELD_MOUNT)
        list_add(&news->foreign_mounts, path);
    news->mounts_version = mounts_version;
    news->version++;
}

int host_news_list_sockets(struct host_news *news, char **error)
{
    CLEANUP(list_clear) struct list paths = {0};
    int result = host_sockets_list(&paths);

    if (result < 0)
        return text_fail(error, result,
                         "cannot list the host's sockets to hide them: %m; the kernel needs the "
                         "unix_diag module");
    news->version += !list_equal(&paths, &news->sockets);
    list_move(&news->sockets, &paths);
    return 0;
}

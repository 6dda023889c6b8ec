#include "agent/session/files/host_news.h"

#include "agent/lib/host_sockets.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/session/link.h"

#include <fcntl.h>

void host_news_clear(struct host_news *news)
{
    if (news->on_bell.watch)
        close(news->bell);
    watch_clear(&news->on_bell);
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
    int result = host_sockets_list(&paths, false);

    news->has_rung = false;
    if (result < 0)
        return text_fail(error, result,
                         "cannot list the host's sockets to hide them: %m; the kernel needs the "
                         "unix_diag module");
    news->version += !list_equal(&paths, &news->sockets);
    list_move(&news->sockets, &paths);
    return 0;
}

static bool on_bell(struct watcher *watcher, unsigned mask, const char *name)
{
    return ((struct host_news *)watcher)->has_rung = true;
}

/* The lock is gone by the time that its holder's end closes the file. */
void host_news_listen(struct host_news *news, int host_root)
{
    CLEANUP(closep)
    int fd = news->on_bell.watch ? -1 : link_open(host_root, HOST_SOCKETS_BELL, OPEN_CONTENT);

    news->on_bell.on_event = on_bell;
    if (fd >= 0 && watch_set(&news->on_bell, fd, IN_MODIFY | IN_CLOSE_WRITE))
        news->bell = take_fd(&fd);
}

bool host_news_is_heard(const struct host_news *news)
{
    struct flock lock = {F_RDLCK};

    return news->on_bell.watch && fcntl(news->bell, F_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
}

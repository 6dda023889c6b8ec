#include "agent/root/broker/news.h"

#include "agent/lib/designation.h"
#include "agent/lib/directory.h"
#include "agent/lib/keys_protocol.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <sys/inotify.h>

#define SETTLE (SECOND / 20)
#define LEAVES (IN_DELETE_SELF | IN_MOVE_SELF | IN_MASK_ADD)
#define ARRIVES (IN_CREATE | IN_MOVED_TO | IN_MASK_ADD)
#define CHANGES (LEAVES | ARRIVES | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVED_FROM)

int news_open_for(uid_t uid)
{
    int fd = seteuid(uid) < 0 ? -1 : inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

    if (seteuid(0) < 0)
        abort();
    return fd;
}

static int on_news(sd_event_source *source, int fd, uint32_t events, void *data)
{
    broker_want(data, WANT_RECONCILE, SETTLE);
    return 0;
}

/* A file also changes if a link or a folder on its way is replaced, or a missing one is made. */
static bool watch(int fd, const char *path)
{
    CLEANUP(freep) char *part = copy_text(path);
    bool exists = inotify_add_watch(fd, path, CHANGES) >= 0, is_heard = exists || errno == ENOENT;

    for (char *slash; (slash = strrchr(part, '/')); *slash = '\0') {
        inotify_add_watch(fd, part, LEAVES | IN_DONT_FOLLOW);
        exists = exists || inotify_add_watch(fd, part, ARRIVES) >= 0;
    }
    return exists && is_heard;
}

bool news_follow(struct broker *broker)
{
    static const char tags[] = {POLICY_SECRET_FILE, POLICY_PUBLIC_FILE, POLICY_SSH_KEY};
    const struct list *stamps = &broker->policy.reader.stamps;
    CLEANUP(list_clear) struct list paths = {0};
    /* Root has few instances, and the account could use its own up. No user has this uid. */
    int fd = broker->news ? sd_event_source_get_io_fd(broker->news)
                          : news_open_for(broker->uid | 1U << 31);
    bool is_heard = true;
    char events[4096];

    if (!broker->news && loop_watch(broker->event, &broker->news, fd, EPOLLIN, on_news, broker) < 0)
        return false;
    sd_event_source_set_enabled(broker->news, SD_EVENT_ONESHOT);
    while (read(fd, events, sizeof(events)) > 0)
        broker->identified_at = 0;
    list_add(&paths, DESIGNATION_PASSWD_FILE);
    list_add(&paths, DESIGNATION_GROUP_FILE);
    list_take(&paths, path_join(DIRECTORY_NOTES, identity_name(broker)));
    list_take(&paths, text_format(PADDOCK_FROZEN_DIR "/%u", broker->uid));
    if (*broker->limits.applied)
        list_take(&paths, text_format(ACCOUNT_CGROUP_FORMAT "/memory.events", broker->uid));
    if (broker->sandbox->keys)
        list_add(&paths, KEYS_HOST_CONFIG);
    for (size_t i = 0; i < stamps->count; i++)
        list_add(&paths, strchrnul(stamps->items[i], '/'));
    for (size_t i = 0; i < COUNT(tags); i++)
        WIRE_EACH (path, &broker->policy.terms, tags[i])
            list_add(&paths, path);
    for (size_t i = 0; i < paths.count; i++)
        is_heard &= watch(fd, paths.items[i]);
    return is_heard;
}

/* Closing the instance would hold the broker up for some milliseconds. */
void news_rest(struct broker *broker)
{
    if (broker->news)
        sd_event_source_set_enabled(broker->news, SD_EVENT_OFF);
}

#include "agent/planner/files/watch.h"

#include "agent/lib/identity.h"
#include "agent/lib/process.h"

#include <linux/magic.h>
#include <search.h>
#include <sys/param.h>
#include <sys/vfs.h>

/* The account's own tools need watches too, and the planner and the resolver each take a share. */
#define WATCHES_SHARE 4
#define WATCHES_MAX 65536
#define ROUNDS_MAX 1024

/* inotify gives one number to a file, however many paths lead to it. */
struct watch {
    int number;
    LIST_HEAD(, watcher) watchers;
};

static struct {
    int inotify;
    void *index;
    size_t count, limit;
} watches = {-1};

void watch_start(void)
{
    char limit[24] = "";

    process_read(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", limit, sizeof(limit));
    watches.limit = MIN(strtoul(limit, NULL, 10) / WATCHES_SHARE, WATCHES_MAX);
    if (watches.inotify < 0)
        watches.inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
}

static int compare(const void *a, const void *b)
{
    return ((const struct watch *)a)->number - ((const struct watch *)b)->number;
}

static struct watch *find(int number)
{
    struct watch **found = tfind(&(struct watch){number}, &watches.index, compare);

    return found ? *found : NULL;
}

int watch_number(const struct watcher *watcher)
{
    return watcher->watch ? watcher->watch->number : -1;
}

void watch_clear(struct watcher *watcher)
{
    struct watch *watch = take_ptr(&watcher->watch);

    if (!watch)
        return;
    LIST_REMOVE(watcher, link);
    if (LIST_EMPTY(&watch->watchers)) {
        inotify_rm_watch(watches.inotify, watch->number);
        tdelete(watch, &watches.index, compare);
        free(watch);
        watches.count--;
    }
}

/* inotify does not hear of what another machine does, nor of what the kernel makes up. */
static bool is_silent(int fd)
{
    static const unsigned silent[] = {NFS_SUPER_MAGIC,
                                      V9FS_MAGIC,
                                      AFS_SUPER_MAGIC,
                                      OCFS2_SUPER_MAGIC,
                                      0x65735546 /* FUSE */,
                                      0xff534d42 /* CIFS */,
                                      0xfe534d42 /* SMB2 */,
                                      0x00c36400 /* Ceph */,
                                      0x0bd00bd0 /* Lustre */,
                                      0x01161970 /* GFS2 */,
                                      0x47504653 /* GPFS */,
                                      PROC_SUPER_MAGIC,
                                      SYSFS_MAGIC,
                                      DEVPTS_SUPER_MAGIC,
                                      AUTOFS_SUPER_MAGIC};
    struct statfs status;

    if (fstatfs(fd, &status) < 0)
        return true;
    for (size_t i = 0; i < COUNT(silent); i++)
        if ((unsigned)status.f_type == silent[i])
            return true;
    return false;
}

int watch_set(struct watcher *watcher, int fd, unsigned events)
{
    struct watch *watch;
    int number = -1;

    if (watches.inotify >= 0 && (watcher->watch || watches.count < watches.limit) && !is_silent(fd))
        number =
            inotify_add_watch(watches.inotify, identity_fd_path(fd).text, events | IN_MASK_ADD);
    if (number == watch_number(watcher))
        return number;
    watch_clear(watcher);
    if (number < 0)
        return -1;
    if (!(watch = find(number))) {
        watch = allocate(1, sizeof(*watch));
        watch->number = number;
        must(tsearch(watch, &watches.index, compare));
        watches.count++;
    }
    LIST_INSERT_HEAD(&watch->watchers, watcher, link);
    watcher->watch = watch;
    return number;
}

static void tell(const struct watch *watch, const struct inotify_event *event)
{
    struct watcher *watcher;

    LIST_FOREACH (watcher, &watch->watchers, link)
        watcher->on_event(watcher, event);
}

static void tell_of_loss(const void *node, VISIT visit, int depth)
{
    if (visit == leaf || visit == postorder)
        tell(*(struct watch *const *)node, &(struct inotify_event){.mask = IN_Q_OVERFLOW});
}

/* The bound keeps a busy account from holding the caller here. */
void watch_catch_up(void)
{
    char buffer[16384] __attribute__((aligned(__alignof__(struct inotify_event))));

    for (unsigned round = 0; round < ROUNDS_MAX; round++) {
        ssize_t size = watches.inotify < 0 ? 0 : read(watches.inotify, buffer, sizeof(buffer));

        if (size <= 0)
            return;
        for (const char *at = buffer; at < buffer + size;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            const struct watch *watch = find(event->wd);

            if (event->mask & IN_Q_OVERFLOW)
                twalk(watches.index, tell_of_loss);
            else if (watch)
                tell(watch, event);
            at += sizeof(*event) + event->len;
        }
    }
    twalk(watches.index, tell_of_loss);
}

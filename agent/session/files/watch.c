#include "agent/session/files/watch.h"

#include "agent/lib/identity.h"
#include "agent/lib/process.h"
#include "agent/lib/rate.h"
#include "agent/session/files/below.h"
#include "agent/session/link.h"

#include <linux/magic.h>
#include <poll.h>
#include <search.h>
#include <sys/fanotify.h>
#include <sys/param.h>
#include <sys/vfs.h>

/* The account's own tools need watches too. */
#define WATCHES_SHARE 4
#define WATCHES_MAX 65536
#define ROUNDS_MAX 1024
#define HANDLE_FOR_FANOTIFY 0x200 /* AT_HANDLE_FID, of Linux 6.5 */
#define KEY_OF_MARK (1ULL << 63)

/* A file has one, however many paths lead to it. */
struct watch {
    uint64_t key; /* inotify's number, or KEY_OF_MARK and a hash of the file's handle */
    LIST_HEAD(, watcher) watchers;
};

struct twin {
    struct watcher watcher;
    struct watcher *owner;
};

static struct {
    int inotify, fanotify;
    void *index;
    size_t count, limit; /* of inotify's */
    bool has_news, has_rested;
} watches = {-1, -EAGAIN};

void watch_start(int inotify)
{
    char limit[24] = "";

    process_read(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", limit, sizeof(limit));
    watches.limit = MIN(strtoul(limit, NULL, 10) / WATCHES_SHARE, WATCHES_MAX);
    if (watches.inotify < 0)
        watches.inotify = inotify;
}

static int compare(const void *a, const void *b)
{
    const struct watch *left = a, *right = b;

    return (left->key > right->key) - (left->key < right->key);
}

static struct watch *find(uint64_t key)
{
    struct watch **found = tfind(&(struct watch){key}, &watches.index, compare);

    return found ? *found : NULL;
}

uint64_t watch_key(const struct watcher *watcher)
{
    return watcher->watch ? watcher->watch->key : 0;
}

/* A mark can only be removed by way of its file, so it stays until that goes. */
void watch_clear(struct watcher *watcher)
{
    struct watch *watch = take_ptr(&watcher->watch);

    if (watcher->twin)
        watch_clear(&watcher->twin->watcher);
    free(take_ptr(&watcher->twin));
    if (!watch)
        return;
    LIST_REMOVE(watcher, link);
    if (!LIST_EMPTY(&watch->watchers))
        return;
    if (!(watch->key & KEY_OF_MARK)) {
        inotify_rm_watch(watches.inotify, (int)watch->key);
        watches.count--;
    }
    tdelete(watch, &watches.index, compare);
    free(watch);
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

static bool join(struct watcher *watcher, uint64_t key)
{
    struct watch *watch;

    if (key == watch_key(watcher))
        return key != 0;
    watch_clear(watcher);
    if (key == 0)
        return false;
    if (!(watch = find(key))) {
        watch = allocate(1, sizeof(*watch));
        watch->key = key;
        must(tsearch(watch, &watches.index, compare));
        watches.count += !(key & KEY_OF_MARK);
    }
    LIST_INSERT_HEAD(&watch->watchers, watcher, link);
    watcher->watch = watch;
    return true;
}

static uint64_t add_watch(int fd, unsigned events)
{
    int number =
        inotify_add_watch(watches.inotify, identity_fd_path(fd).text, events | IN_MASK_ADD);

    return MAX(number, 0);
}

static bool set_file(struct watcher *watcher, int fd, unsigned events)
{
    bool has_room = watcher->watch || watches.count < watches.limit;

    return join(watcher,
                watches.inotify >= 0 && has_room && !is_silent(fd) ? add_watch(fd, events) : 0);
}

/* FNV-1a. Folders that share a hash only hear of each other's events. */
static uint64_t key_of(const struct file_handle *handle)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (unsigned i = 0; i < handle->handle_bytes; i++)
        hash = (hash ^ handle->f_handle[i]) * 0x100000001b3;
    return hash | KEY_OF_MARK;
}

/* fanotify has the same numbers for these events. */
static uint64_t add_mark(int fd)
{
    _Alignas(struct file_handle) char room[sizeof(struct file_handle) + MAX_HANDLE_SZ] = "";
    struct file_handle *handle = (struct file_handle *)room;
    int mount;

    handle->handle_bytes = MAX_HANDLE_SZ;
    if ((name_to_handle_at(fd, "", handle, &mount, AT_EMPTY_PATH | HANDLE_FOR_FANOTIFY) < 0 &&
         name_to_handle_at(fd, "", handle, &mount, AT_EMPTY_PATH) < 0) ||
        fanotify_mark(watches.fanotify, FAN_MARK_ADD, WATCH_NAMES | WATCH_SELF | FAN_ONDIR, fd,
                      NULL) < 0)
        return 0;
    return key_of(handle);
}

/* Half of inotify's share is kept for the files that watch_set() is asked for. */
static int set_folder(struct watcher *watcher, int fd)
{
    bool by_mark =
        watcher->watch ? watch_key(watcher) & KEY_OF_MARK : watches.count >= watches.limit / 2;

    if (by_mark && watches.fanotify == -EAGAIN &&
        (watches.fanotify = link_ask_for_fd(&WIRE_MESSAGE(ASK_MARKS), NULL)) == -EAGAIN)
        return -EAGAIN;
    if (!by_mark || watches.fanotify < 0 || is_silent(fd) || !join(watcher, add_mark(fd)))
        set_file(watcher, fd, WATCH_NAMES | WATCH_SELF);
    return 0;
}

static bool on_twin_event(struct watcher *watcher, unsigned mask, const char *name)
{
    struct watcher *owner = ((struct twin *)watcher)->owner;

    return owner->on_event(owner, mask | WATCH_BELOW, name);
}

/* `events` is 0 for one of very many folders. A watcher has both of its watches, or neither. */
static int set_twin(struct watcher *watcher, int fd, unsigned events)
{
    CLEANUP(closep) int real = watcher->watch ? below_open_twin(fd, !events) : -ENOENT;
    int result = 0;

    if (real == -ENOENT)
        return 0;
    if (!watcher->twin) {
        watcher->twin = allocate(1, sizeof(*watcher->twin));
        *watcher->twin = (struct twin){{on_twin_event}, watcher};
    }
    if (real >= 0 && events)
        set_file(&watcher->twin->watcher, real, events);
    else if (real >= 0)
        result = set_folder(&watcher->twin->watcher, real);
    if (real < 0 || !watcher->twin->watcher.watch)
        watch_clear(watcher);
    return result;
}

bool watch_set(struct watcher *watcher, int fd, unsigned events)
{
    return set_file(watcher, fd, events) && set_twin(watcher, fd, events) == 0 && watcher->watch;
}

int watch_set_folder(struct watcher *watcher, int fd)
{
    int result = set_folder(watcher, fd);

    return result < 0 ? result : set_twin(watcher, fd, 0);
}

static void tell(const struct watch *watch, unsigned mask, const char *name)
{
    struct watcher *watcher;

    LIST_FOREACH (watcher, &watch->watchers, link)
        watches.has_news |= watcher->on_event(watcher, mask, name);
}

static void tell_of_loss(const void *node, VISIT visit, int depth)
{
    if (visit == leaf || visit == postorder)
        tell(*(struct watch *const *)node, IN_Q_OVERFLOW, "");
}

static void hand_out(uint64_t key, unsigned mask, const char *name)
{
    const struct watch *watch = find(key);

    if (mask & IN_Q_OVERFLOW)
        twalk(watches.index, tell_of_loss);
    else if (watch)
        tell(watch, mask, name);
}

/* These two give the size of the event. */
static size_t take_inotify_event(const char *at)
{
    const struct inotify_event *event = (const struct inotify_event *)at;

    hand_out(event->wd, event->mask, event->len > 0 ? event->name : "");
    return sizeof(*event) + event->len;
}

static size_t take_fanotify_event(const char *at)
{
    const struct fanotify_event_info_fid *info = (const void *)(at + FAN_EVENT_METADATA_LEN);
    const struct file_handle *handle = (const struct file_handle *)info->handle;
    struct fanotify_event_metadata event;
    const char *name;

    /* Events are aligned to four bytes only. */
    memcpy(&event, at, sizeof(event));
    if (event.event_len == FAN_EVENT_METADATA_LEN) {
        hand_out(0, IN_Q_OVERFLOW, "");
        return event.event_len;
    }
    name = info->hdr.info_type == FAN_EVENT_INFO_TYPE_DFID_NAME
               ? (const char *)handle->f_handle + handle->handle_bytes
               : "";
    hand_out(key_of(handle), event.mask, streq(name, ".") ? "" : name);
    return event.event_len;
}

/* The bound keeps a busy account from holding the caller here. */
static void drain(int source, size_t (*take)(const char *at))
{
    _Alignas(struct inotify_event) char buffer[16384];

    for (unsigned round = 0; round < ROUNDS_MAX; round++) {
        ssize_t size = source < 0 ? 0 : read(source, buffer, sizeof(buffer));

        if (size <= 0)
            return;
        for (const char *at = buffer; at < buffer + size;)
            at += take(at);
    }
    hand_out(0, IN_Q_OVERFLOW, "");
}

void watch_catch_up(void)
{
    drain(watches.inotify, take_inotify_event);
    drain(watches.fanotify, take_fanotify_event);
}

void watch_await_any(int other, int milliseconds)
{
    struct pollfd sources[] = {
        {other, POLLIN}, {watches.inotify, POLLIN}, {watches.fanotify, POLLIN}};

    watches.has_rested = !watches.has_news && poll(sources, COUNT(sources), milliseconds) > 0;
}

/* The rest also lets the events that are no news gather. */
bool watch_await_news(int other, uint64_t rest, uint64_t deadline)
{
    struct pollfd sources[] = {
        {other, POLLIN}, {watches.inotify, POLLIN}, {watches.fanotify, POLLIN}};

    rest = watches.has_rested ? 0 : rest;
    watches.has_rested = false;
    for (; poll(sources, 1, (int)(rest / 1000)) == 0; rest = WATCH_REST) {
        uint64_t now = clock_now(CLOCK_MONOTONIC);

        if (now >= deadline)
            return false;
        if (!watches.has_news)
            poll(sources, COUNT(sources), (int)((deadline - now + 999) / 1000));
        if (sources[0].revents)
            return false;
        watch_catch_up();
        if (watches.has_news) {
            watches.has_news = false;
            return true;
        }
    }
    return false;
}

#include "agent/recorder/file_watch.h"

#include "agent/lib/path.h"
#include "agent/lib/rate.h"
#include "agent/lib/recorder_protocol.h"
#include "agent/recorder/confinement.h"
#include "agent/recorder/file_folds.h"
#include "agent/recorder/proc.h"

#include <fcntl.h>
#include <sys/fanotify.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define FLUSH_AFTER (2 * SECOND)
/* Events that wait in the kernel's queue merge, and wake nobody. A process may end meanwhile. */
#define PAUSE (SECOND / 200)
#define BUSY_EVENTS 64 /* from one process in a row; only then is there a pause */
#define READS_MAX 256
#define FOLDERS_KEPT 64

/* A folder by its file system and handle, as the kernel gives them. */
struct folder {
    unsigned char id[sizeof(__kernel_fsid_t) + sizeof(struct file_handle) + MAX_HANDLE_SZ];
    size_t size;
    char *path; /* NULL if it is gone */
};

static struct {
    struct wire_message order; /* its first descriptor is the group */
    int recorder;
    struct folds *folds;
    uint64_t flush_at, paused_until;
    struct folder folders[FOLDERS_KEPT];
    size_t n_folders;
    struct owner owner; /* of the last event */
    enum owner_kind owner_kind;
    unsigned run; /* of events in a row from that one */
} the;

static void forget_folders(void)
{
    for (size_t i = 0; i < MIN(the.n_folders, FOLDERS_KEPT); i++)
        free(take_ptr(&the.folders[i].path));
    the.n_folders = 0;
}

/* Gives its length, or 0. */
static size_t find_root(const char *path)
{
    WIRE_EACH (root, &the.order, RECORDER_ROOT)
        if (path_is_within(path, root))
            return strlen(root);
    return 0;
}

/* A file system may be mounted in several places, of which one has the roots. */
static char *name_folder(const struct fanotify_event_info_fid *info)
{
    char *path = NULL;

    confinement_pass_modes(true);
    for (size_t i = 1; i < the.order.n_fds && !(path && find_root(path)); i++) {
        CLEANUP(closep) int fd = -1;
        struct statfs system;
        struct stat status;

        if (fstatfs(the.order.fds[i], &system) < 0 ||
            memcmp(&system.f_fsid, &info->fsid, sizeof(info->fsid)) != 0)
            continue;
        fd = open_by_handle_at(the.order.fds[i], (struct file_handle *)info->handle,
                               O_PATH | O_CLOEXEC);
        free(path);
        path = fd < 0 ? NULL : proc_own_link(fd);
        if (fd >= 0 && (fstat(fd, &status) < 0 || status.st_nlink == 0))
            free(take_ptr(&path));
    }
    confinement_pass_modes(false);
    return path;
}

static const char *find_folder(const struct fanotify_event_info_fid *info, size_t size)
{
    struct folder *folder;

    for (size_t i = the.n_folders; i-- > the.n_folders - MIN(the.n_folders, FOLDERS_KEPT);) {
        folder = &the.folders[i % FOLDERS_KEPT];
        if (folder->size == size && memcmp(folder->id, &info->fsid, size) == 0)
            return folder->path;
    }
    folder = &the.folders[the.n_folders++ % FOLDERS_KEPT];
    free(folder->path);
    memcpy(folder->id, &info->fsid, folder->size = size);
    return folder->path = name_folder(info);
}

/* One event may stand for several, in no known order. */
static void add_changes(uint64_t mask, struct change change)
{
    static const struct {
        uint64_t mask;
        enum change_kind kind;
    } kinds[] = {{FAN_CREATE, CHANGE_CREATE},
                 {FAN_CLOSE_WRITE, CHANGE_WRITE},
                 {FAN_MOVE, CHANGE_RENAME},
                 {FAN_DELETE, CHANGE_DELETE}};

    for (size_t i = 0; i < COUNT(kinds); i++) {
        change.kind = kinds[i].kind;
        if (mask & kinds[i].mask)
            folds_add(the.folds, &change);
    }
}

static void lose(const struct owner *owner, const char *reason)
{
    folds_add(the.folds, &(struct change){CHANGE_LOST, .owner = owner, .reason = reason});
}

/* The process is looked up again for the first of a read, as it may have changed its user. */
static void take_event(const struct fanotify_event_metadata *event,
                       const struct fanotify_event_info_fid *info, bool is_first)
{
    const struct file_handle *handle = (const struct file_handle *)info->handle;
    CLEANUP(freep) char *path = NULL;
    const char *folder;
    size_t root;

    if ((event->mask & FAN_ONDIR) && (event->mask & FAN_MOVE))
        forget_folders();
    the.run = event->pid == the.owner.process ? the.run + 1 : 0;
    if (the.run == 0 || is_first) {
        the.owner_kind = event->pid > 0 ? owners_find(event->pid, &the.owner) : OWNER_OTHER;
        the.owner.process = event->pid;
    }
    if (the.owner_kind == OWNER_OTHER || info->hdr.info_type != FAN_EVENT_INFO_TYPE_DFID_NAME ||
        handle->handle_bytes > MAX_HANDLE_SZ)
        return;
    folder = find_folder(info, sizeof(info->fsid) + sizeof(*handle) + handle->handle_bytes);
    /* The deletion of the topmost folder that has gone is an event in one that is still there. */
    if (!folder && the.owner_kind == OWNER_ACCOUNT && (event->mask & ~(FAN_DELETE | FAN_ONDIR)))
        lose(&the.owner, "their folder was gone before it could be named");
    path = folder ? path_join(folder, (const char *)handle->f_handle + handle->handle_bytes) : NULL;
    if (path && (root = find_root(path)) > 0)
        add_changes(event->mask,
                    (struct change){.path = path,
                                    root,
                                    event->mask & FAN_ONDIR,
                                    &the.owner,
                                    the.owner_kind == OWNER_UNKNOWN
                                        ? "its process had ended, and may have been another user's"
                                        : NULL});
}

/* Gives true if there may be more. */
static bool read_events(void)
{
    static _Alignas(uint64_t) char bytes[64 << 10];
    ssize_t size = the.order.n_fds > 0 ? read(the.order.fds[0], bytes, sizeof(bytes)) : 0;
    struct fanotify_event_metadata event;

    for (ssize_t at = 0; at < size; at += event.event_len) {
        memcpy(&event, bytes + at, sizeof(event));
        if (event.mask & FAN_Q_OVERFLOW)
            lose(&(struct owner){0}, "the kernel's queue ran over, this many times");
        else
            take_event(&event,
                       (const struct fanotify_event_info_fid *)(bytes + at + event.metadata_len),
                       at == 0);
    }
    if (the.folds && the.folds->count > 0 && the.flush_at == 0)
        the.flush_at = clock_now(CLOCK_MONOTONIC) + FLUSH_AFTER;
    return size > (ssize_t)sizeof(bytes) / 2;
}

void file_watch_flush(void)
{
    for (int i = 0; i < READS_MAX && read_events(); i++)
        continue;
    if (the.folds)
        folds_flush(the.folds);
    the.flush_at = the.run = 0;
    the.owner.process = 0;
}

static void emit(const struct file_report *report, void *unused)
{
    if (file_report_send(the.recorder, report) < 0)
        _exit(EXIT_FAILURE);
}

void file_watch_set(struct wire_message *watch, int recorder)
{
    file_watch_flush();
    forget_folders();
    wire_clear(&the.order);
    the.order = *watch;
    the.recorder = recorder;
    *watch = (struct wire_message){0};
    if (the.order.n_fds > 0 && !the.folds) {
        the.folds = allocate(1, sizeof(*the.folds));
        the.folds->emit = emit;
    } else if (the.order.n_fds == 0 && the.folds) {
        folds_clear(the.folds);
        free(take_ptr(&the.folds));
    }
}

struct pollfd file_watch_input(int *timeout)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    bool is_paused = now < the.paused_until;
    uint64_t until = is_paused ? the.paused_until : the.flush_at;

    *timeout = until == 0 ? -1 : until > now ? (int)((until - now) / 1000) + 1 : 0;
    return (struct pollfd){the.order.n_fds > 0 && !is_paused ? the.order.fds[0] : -1, POLLIN};
}

void file_watch_run(bool is_readable)
{
    if (is_readable && !read_events() && the.run >= BUSY_EVENTS)
        the.paused_until = clock_now(CLOCK_MONOTONIC) + PAUSE;
    if (the.flush_at > 0 && clock_now(CLOCK_MONOTONIC) >= the.flush_at)
        file_watch_flush();
}

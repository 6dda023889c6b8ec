#include "agent/inspect/file_watch.h"

#include "agent/inspect/confinement.h"
#include "agent/inspect/file_folds.h"
#include "agent/inspect/file_history.h"
#include "agent/inspect/proc.h"
#include "agent/lib/identity.h"
#include "agent/lib/path.h"
#include "agent/lib/rate.h"
#include "agent/lib/recorder_protocol.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/fanotify.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define FLUSH_AFTER (2 * SECOND)
/* Events that wait in the kernel's queue merge, and wake nobody. A process may end meanwhile. */
#define PAUSE (SECOND / 200)
#define BUSY_EVENTS 64 /* in a row that bring no new process; only then is there a pause */
#define READS_MAX 256
#define FOLDERS_KEPT 64
#define SUSPECTS_MAX 64
#define MUTE_EVERY 8 /* repeated writes */
#define MUTED_MAX 1024

/* A folder by its file system and handle, as the kernel gives them. */
struct folder {
    unsigned char id[sizeof(__kernel_fsid_t) + sizeof(struct file_handle) + MAX_HANDLE_SZ];
    size_t size;
    char *path; /* NULL if it is gone */
};

/* A file with a new time that no event explains, unless the event is yet to be read. */
struct suspect {
    struct change change;
    struct owner owner;
    struct trace *trace;
    uint64_t key, time;
};

static struct {
    struct wire_message order; /* its first descriptor is the group */
    int recorder;
    struct folds *folds;
    struct history *history;
    struct suspect suspects[SUSPECTS_MAX];
    size_t n_suspects, n_muted;
    uint64_t began_at, flush_at, paused_until;
    struct folder folders[FOLDERS_KEPT];
    size_t n_folders;
    struct owner owner; /* of the last event */
    enum owner_kind owner_kind;
    bool is_owner_stale; /* from one read to the next, a process may have changed its user */
    unsigned run;        /* of events that count towards BUSY_EVENTS */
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

/* The second half of a btrfs id is the subvolume's, and a handle names its own. */
static bool is_same_system(int fd, const __kernel_fsid_t *id)
{
    struct statfs system;

    return fstatfs(fd, &system) == 0 &&
           memcmp(&system.f_fsid, id,
                  system.f_type == BTRFS_SUPER_MAGIC ? sizeof(id->val[0]) : sizeof(*id)) == 0;
}

/* Gives true once the path is in a root. */
static bool name_through(int mount, const struct fanotify_event_info_fid *info, char **path)
{
    CLEANUP(closep) int fd = -1;
    struct stat status;

    if (!is_same_system(mount, &info->fsid))
        return false;
    fd = open_by_handle_at(mount, (struct file_handle *)info->handle, O_PATH | O_CLOEXEC);
    free(*path);
    *path = fstat(fd, &status) < 0 || status.st_nlink == 0 ? NULL : proc_own_link(fd);
    return *path && find_root(*path);
}

/* A file system may be mounted in several places, of which one has the roots. */
static char *name_folder(const struct fanotify_event_info_fid *info)
{
    bool is_found = false;
    char *path = NULL;

    confinement_pass_modes(true);
    for (size_t i = 1; i < the.order.n_fds && !is_found; i++)
        is_found = name_through(the.order.fds[i], info, &path);
    WIRE_EACH (point, &the.order, RECORDER_POINT) {
        CLEANUP(closep)
        int mount = is_found ? -1 : identity_open(AT_FDCWD, point, O_RDONLY | O_DIRECTORY);

        is_found = is_found || name_through(mount, info, &path);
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

static void unmute_all(void)
{
    if (the.n_muted > 0 && fanotify_mark(the.order.fds[0], FAN_MARK_FLUSH, 0, AT_FDCWD, NULL) == 0)
        the.n_muted = 0;
}

/* Each write to a file system costs its writer an event for every account that watches there. */
static void mute_if_outside(const struct fanotify_event_info_fid *info, size_t size,
                            const char *name)
{
    const char *folder = find_folder(info, size);
    CLEANUP(freep) char *path = folder ? path_join(folder, name) : NULL;
    CLEANUP(closep) int fd = -1;

    if (!path || find_root(path))
        return;
    if (the.n_muted == MUTED_MAX)
        unmute_all();
    confinement_pass_modes(true);
    for (size_t i = 1; fd < 0 && i < the.order.n_fds; i++)
        if (is_same_system(the.order.fds[i], &info->fsid))
            fd = open_by_handle_at(the.order.fds[i], (struct file_handle *)info->handle,
                                   O_PATH | O_CLOEXEC);
    the.n_muted += fanotify_mark(the.order.fds[0],
                                 FAN_MARK_ADD | FAN_MARK_DONT_FOLLOW | FAN_MARK_IGNORED_MASK |
                                     FAN_MARK_IGNORED_SURV_MODIFY,
                                 FAN_MODIFY, fd, name) == 0;
    confinement_pass_modes(false);
}

static bool examine(const char *path, struct stat *status)
{
    int result;

    confinement_pass_modes(true);
    result = fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
    confinement_pass_modes(false);
    return result == 0;
}

static uint64_t microseconds(struct timespec time)
{
    return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec / 1000;
}

static void judge_suspects(size_t count)
{
    for (struct suspect *one = the.suspects; one < the.suspects + count; one++) {
        one->change.owner = &one->owner;
        if (one->trace->key != one->key || one->trace->changed_at < one->time) {
            folds_add(the.folds, &one->change);
            one->trace->changed_at = MAX(one->trace->changed_at, one->time);
        }
        free((char *)one->change.path);
    }
    the.n_suspects -= count;
    memmove(the.suspects, the.suspects + count, the.n_suspects * sizeof(*the.suspects));
}

/* A write through a mapping raises no event, but it sets the file's time. */
static void suspect_mapping(struct change change, struct trace *trace)
{
    uint64_t since = MAX(the.began_at, trace->has_displaced ? the.owner.since : 0), time;
    struct stat status;

    if (!examine(change.path, &status) || !S_ISREG(status.st_mode))
        return;
    time = microseconds(status.st_mtim);
    if (time < since || time <= trace->changed_at || time > microseconds(status.st_ctim))
        return;
    if (the.n_suspects == SUSPECTS_MAX)
        judge_suspects(1);
    change.kind = CHANGE_WRITE;
    change.path = copy_text(change.path);
    the.suspects[the.n_suspects++] = (struct suspect){change, the.owner, trace, trace->key, time};
}

/* The kernel calls a file from O_TMPFILE "#" and its inode's number, even once it has a name. */
static bool is_made_up(const char *name)
{
    return *name == '#' && name[1] && !name[1 + strspn(name + 1, "0123456789")];
}

/* One event may stand for several, in no known order. */
static void add_changes(uint64_t mask, struct change change, const char *folder,
                        struct trace *trace)
{
    static const struct {
        uint64_t mask;
        enum change_kind kind;
    } kinds[] = {{FAN_CREATE, CHANGE_CREATE},
                 {FAN_MODIFY, CHANGE_WRITE},
                 {FAN_ATTRIB, CHANGE_ATTRIBUTES},
                 {FAN_MOVE, CHANGE_RENAME},
                 {FAN_DELETE, CHANGE_DELETE}};
    struct stat status;

    if (trace && (mask & FAN_CLOSE_WRITE))
        suspect_mapping(change, trace);
    if ((mask & (FAN_MODIFY | FAN_ATTRIB)) && !(mask & (FAN_CREATE | FAN_MOVE | FAN_DELETE))) {
        if (examine(change.path, &status)) {
            mask &= ~(S_ISFIFO(status.st_mode) ? FAN_MODIFY : 0);
        } else if (is_made_up(basename(change.path))) {
            change = (struct change){.path = folder,
                                     change.root_length,
                                     true,
                                     change.owner,
                                     change.reason ? change.reason : "the file had no name"};
            mask &= FAN_MODIFY;
        }
    }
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

static void take_event(const struct fanotify_event_metadata *event,
                       const struct fanotify_event_info_fid *info, uint64_t now)
{
    const struct file_handle *handle = (const struct file_handle *)info->handle;
    const char *name = (const char *)handle->f_handle + handle->handle_bytes, *folder;
    size_t size = sizeof(info->fsid) + sizeof(*handle) + handle->handle_bytes, root;
    CLEANUP(freep) char *path = NULL;
    uint64_t mask = event->mask;
    struct trace *trace = NULL;

    if (info->hdr.info_type != FAN_EVENT_INFO_TYPE_DFID_NAME ||
        handle->handle_bytes > MAX_HANDLE_SZ)
        return;
    if (!(mask & FAN_ONDIR))
        mask = history_sift(trace = history_find(the.history, &info->fsid, size, name), mask,
                            event->pid, now);
    else if (mask & FAN_MODIFY) /* only its time can be meant */
        mask ^= FAN_MODIFY | (~mask & FAN_ATTRIB);
    if ((mask & FAN_ONDIR) && (mask & FAN_MOVE))
        forget_folders();
    if (mask & FAN_MOVED_TO) /* perhaps into a root */
        unmute_all();
    if (trace && mask == 0 && event->mask == FAN_MODIFY && trace->repeats % MUTE_EVERY == 1)
        mute_if_outside(info, size, name);
    the.run = mask == 0 || event->pid == the.owner.process ? the.run + 1 : 0;
    if (mask == 0)
        return;
    if (event->pid != the.owner.process || the.is_owner_stale) {
        the.owner_kind = event->pid > 0 ? owners_find(event->pid, &the.owner) : OWNER_OTHER;
        the.owner.process = event->pid;
        the.is_owner_stale = false;
    }
    if (the.owner_kind == OWNER_OTHER)
        return;
    folder = find_folder(info, size);
    /* The deletion of the topmost folder that has gone is an event in one that is still there. */
    if (!folder && the.owner_kind == OWNER_ACCOUNT && (mask & (FAN_CREATE | FAN_MODIFY | FAN_MOVE)))
        lose(&the.owner, "their folder was gone before it could be named");
    path = !folder ? NULL : streq(name, ".") ? copy_text(folder) : path_join(folder, name);
    if (path && (root = find_root(path)) > 0)
        add_changes(mask,
                    (struct change){.path = path,
                                    root,
                                    mask & FAN_ONDIR,
                                    &the.owner,
                                    the.owner_kind == OWNER_UNKNOWN
                                        ? "its process had ended, and may have been another user's"
                                        : NULL},
                    folder, trace);
}

/* Gives true if there may be more. */
static bool read_events(void)
{
    static _Alignas(uint64_t) char bytes[64 << 10];
    ssize_t size = the.order.n_fds > 0 ? read(the.order.fds[0], bytes, sizeof(bytes)) : 0;
    uint64_t now = clock_now(CLOCK_REALTIME);
    bool is_full = size > (ssize_t)sizeof(bytes) / 2;
    size_t n_earlier = the.n_suspects;
    struct fanotify_event_metadata event;

    the.is_owner_stale = true;
    for (ssize_t at = 0; at < size; at += event.event_len) {
        memcpy(&event, bytes + at, sizeof(event));
        if (event.mask & FAN_Q_OVERFLOW)
            lose(&(struct owner){0}, "the kernel's queue ran over, this many times");
        else
            take_event(&event,
                       (const struct fanotify_event_info_fid *)(bytes + at + event.metadata_len),
                       now);
    }
    if (!is_full)
        judge_suspects(MIN(n_earlier, the.n_suspects));
    if (the.folds && the.folds->count > 0 && the.flush_at == 0)
        the.flush_at = clock_now(CLOCK_MONOTONIC) + FLUSH_AFTER;
    return is_full || the.n_suspects > 0;
}

void file_watch_flush(void)
{
    for (int i = 0; i < READS_MAX && read_events(); i++)
        continue;
    judge_suspects(the.n_suspects);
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
    unmute_all();
    the.n_muted = 0;
    wire_clear(&the.order);
    the.order = *watch;
    the.recorder = recorder;
    *watch = (struct wire_message){0};
    if (the.order.n_fds > 0 && !the.folds) {
        the.folds = allocate(1, sizeof(*the.folds));
        the.folds->emit = emit;
        the.history = allocate(1, sizeof(*the.history));
        the.began_at = clock_now(CLOCK_REALTIME);
    } else if (the.order.n_fds == 0 && the.folds) {
        folds_clear(the.folds);
        free(take_ptr(&the.folds));
        free(take_ptr(&the.history));
    }
}

struct pollfd file_watch_input(int *timeout)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    bool is_paused = now < the.paused_until;
    uint64_t until = the.n_suspects > 0 ? now : is_paused ? the.paused_until : the.flush_at;

    *timeout = until == 0 ? -1 : until > now ? (int)((until - now) / 1000) + 1 : 0;
    return (struct pollfd){the.order.n_fds > 0 && !is_paused ? the.order.fds[0] : -1, POLLIN};
}

void file_watch_run(bool is_readable)
{
    if ((is_readable || the.n_suspects > 0) && !read_events() && the.run >= BUSY_EVENTS)
        the.paused_until = clock_now(CLOCK_MONOTONIC) + PAUSE;
    if (the.flush_at > 0 && clock_now(CLOCK_MONOTONIC) >= the.flush_at)
        file_watch_flush();
}

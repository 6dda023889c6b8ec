#include "agent/inspect/refused_files.h"

#include "agent/inspect/caller.h"
#include "agent/inspect/holder.h"
#include "agent/inspect/owners.h"
#include "agent/inspect/proc.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <seccomp.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define EMPTY_TMPFS_FOLDER_SIZE 40
#define OVERFLOW_GID 65534

/* The file that a path names, or else the nearest folder above that exists. */
struct place {
    int root, fd;
    pid_t thread;
    struct statx status;
    char *spelt;
    const char *missing; /* the rest of `spelt`; empty if the file exists */
};

static void place_done(struct place *place)
{
    closep(&place->root);
    closep(&place->fd);
    free(place->spelt);
}

const struct file_call *refused_find_call(const struct seccomp_notif *notice)
{
    static int numbers[COUNT(file_calls)];
    static uint32_t arch;

    for (size_t i = 0; arch != notice->data.arch && i < COUNT(file_calls); i++)
        numbers[i] = seccomp_syscall_resolve_name_arch(notice->data.arch, file_calls[i].name);
    arch = notice->data.arch;
    for (size_t i = 0; i < COUNT(file_calls); i++)
        if (numbers[i] == notice->data.nr)
            return &file_calls[i];
    return NULL;
}

static uint64_t argument(const struct seccomp_notif *notice, unsigned index)
{
    return notice->data.args[index] &
           (notice->data.arch & __AUDIT_ARCH_64BIT ? UINT64_MAX : UINT32_MAX);
}

static char *read_path(const struct seccomp_notif *notice, unsigned index, bool has_at)
{
    int folder = has_at ? (int)notice->data.args[index - 1] : AT_FDCWD;
    CLEANUP(closep) int memory = proc_open_memory((pid_t)notice->pid);
    struct window window = {memory};
    CLEANUP(freep) char *start = NULL;
    char path[PATH_MAX];

    if (caller_read_string(&window, argument(notice, index), path, sizeof(path)) < 0 || !*path)
        return NULL;
    if (*path == '/')
        return copy_text(path);
    start = proc_descriptor_link((pid_t)notice->pid, folder);
    return start && *start == '/' ? path_join(start, path) : NULL;
}

static bool find_place(struct place *place, const struct seccomp_notif *notice, unsigned index,
                       bool has_at, int flags)
{
    CLEANUP(freep) char *part = NULL;
    char *slash;

    place->spelt = read_path(notice, index, has_at);
    if (!(part = copy_text(place->spelt)) || path_is_within(part, "/proc") ||
        (place->root = proc_open(place->thread, "root", O_PATH)) < 0)
        return false;
    for (size_t end = strlen(part); end > 1 && part[end - 1] == '/'; end--)
        part[end - 1] = place->spelt[end - 1] = '\0';
    for (; ((place->fd = caller_open(place->root, *part ? part : "/", flags)) == -ENOENT ||
            place->fd == -EACCES) &&
           (slash = strrchr(part, '/'));
         flags = 0)
        *slash = '\0';
    place->missing = place->spelt + strlen(part);
    return statx(place->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS,
                 &place->status) == 0;
}

/* The kernel tests the modes first, so EROFS means that only the mount is in the way. */
static int try_access(int fd, int mode)
{
    return syscall(SYS_faccessat2, fd, "", mode, AT_EMPTY_PATH | AT_EACCESS) < 0 ? errno : 0;
}

/* Only root can reach the store. Its device is kept for the last view that was asked about. */
static bool is_in_store(const struct place *place, const struct statx *status)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    static ino_t known_view;
    static dev_t store;
    ino_t view;

    if (status->stx_dev_major != 0)
        return false;
    if ((view = proc_namespace(place->thread, "ns/mnt")) != known_view || store == 0) {
        holder_ask_number(HOLD_STORE, HOLD_PROCESS, place->thread, &answer);
        store = answer.header.type == WIRE_DONE ? wire_get_bits(&answer, HOLD_NUMBER) : 0;
        known_view = view;
    }
    return store != 0 && store == makedev(0, status->stx_dev_minor);
}

/* What stands in for something hidden cannot be read, or is an empty folder of root's. A folder
 * that is only screened keeps its owner. */
static bool is_hidden(const struct place *place)
{
    const struct statx *status = &place->status;

    return (!(status->stx_mode & 0444) ||
            (S_ISDIR(status->stx_mode) && status->stx_size == EMPTY_TMPFS_FOLDER_SIZE &&
             status->stx_uid == 0)) &&
           is_in_store(place, status);
}

/* The ID map refuses a write before the modes are tested. Without the group, an ACL is not weighed.
 */
static bool is_only_unmapped(int fd, const struct statx *status)
{
    struct statvfs mount;

    return status->stx_gid == OVERFLOW_GID && fstatvfs(fd, &mount) == 0 &&
           (mount.f_flag & ST_RDONLY) &&
           (status->stx_mode & (status->stx_uid == owners_account() ? S_IWUSR : S_IWOTH));
}

static bool is_read_only(const struct place *place, int fd)
{
    struct statx status;

    return try_access(fd, W_OK) == EROFS ||
           (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) == 0 &&
            (is_only_unmapped(fd, &status) || is_in_store(place, &status)));
}

static bool is_held_in_place(const struct place *place)
{
    CLEANUP(freep) char *parent = path_parent(place->spelt);
    CLEANUP(closep) int folder = caller_open(place->root, parent, 0);

    return is_read_only(place, folder) || ((place->status.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
                                           is_read_only(place, place->fd));
}

/* What a read-only mount refuses of a call that changes something, or NULL. */
static const char *find_refused_change(const struct place *place, enum file_call_kind kind,
                                       uint64_t flags)
{
    bool opens = kind == FILE_CALL_OPEN, is_folder = S_ISDIR(place->status.stx_mode);

    if (*place->missing) {
        if (strchr(place->missing + 1, '/') || kind == FILE_CALL_REMOVE ||
            (opens && !(flags & O_CREAT)) || !is_read_only(place, place->fd))
            return NULL;
        return kind == FILE_CALL_MKDIR ? "mkdir" : "create";
    }
    /* mv tries a folder as the new name before it moves into it. */
    if (kind == FILE_CALL_REMOVE || (kind == FILE_CALL_RENAME && !is_folder))
        return is_held_in_place(place) ? "remove" : NULL;
    if (!opens || ((flags & O_CREAT) && (flags & O_EXCL)) ||
        is_folder != ((flags & O_TMPFILE) == O_TMPFILE))
        return NULL;
    return is_read_only(place, place->fd) ? "write" : NULL;
}

static struct refused_file examine(const struct seccomp_notif *notice, unsigned index, bool has_at,
                                   enum file_call_kind kind, uint64_t flags)
{
    CLEANUP(place_done) struct place place = {-1, -1, (pid_t)notice->pid};
    bool reads = kind == FILE_CALL_OPEN && !(flags & (O_ACCMODE | O_CREAT | O_TRUNC));
    struct refused_file refused = {NULL, reads ? "read" : "write", "it is hidden"};
    CLEANUP(freep) char *real = NULL;

    if ((flags & O_PATH) ||
        !find_place(&place, notice, index, has_at,
                    kind == FILE_CALL_OPEN ? (int)(flags & O_NOFOLLOW) : O_NOFOLLOW) ||
        (kind == FILE_CALL_MKDIR && !*place.missing))
        return refused;
    if (!is_hidden(&place)) {
        refused.reason = "it is read-only";
        if (reads || !(refused.access = find_refused_change(&place, kind, flags)))
            return refused;
    }
    if ((real = proc_own_link(place.fd)))
        refused.path = *place.missing ? path_join(real, place.missing + 1) : take_ptr(&real);
    return refused;
}

struct refused_file refused_examine(const struct file_call *call,
                                    const struct seccomp_notif *notice)
{
    uint64_t flags = argument(notice, call->path + 1);
    CLEANUP(closep) int memory = -1;
    struct refused_file refused;

    switch (call->kind) {
    case FILE_CALL_OPEN_AS:
        memory = proc_open_memory((pid_t)notice->pid);
        if (caller_read_number(&(struct window){memory}, flags, sizeof(flags), &flags) < 0)
            return (struct refused_file){NULL};
        return examine(notice, call->path, true, FILE_CALL_OPEN, flags);
    case FILE_CALL_OPEN:
        return examine(notice, call->path, call->has_at, FILE_CALL_OPEN, flags);
    case FILE_CALL_CREAT:
    case FILE_CALL_TRUNCATE:
        return examine(notice, 0, false, FILE_CALL_OPEN,
                       O_WRONLY | (call->kind == FILE_CALL_CREAT ? O_CREAT : 0));
    case FILE_CALL_RENAME:
        refused = examine(notice, call->path + 1 + call->has_at, call->has_at, call->kind, 0);
        return refused.path ? refused
                            : examine(notice, call->path, call->has_at, FILE_CALL_REMOVE, 0);
    default:
        return examine(notice, call->path, call->has_at, call->kind, 0);
    }
}

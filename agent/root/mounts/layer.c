#include "agent/root/mounts/layer.h"

#include "agent/lib/identity.h"
#include "agent/lib/path.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"
#include "agent/root/mounts/mount.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#define SOURCE "paddock-task"

static char *escape(const char *path)
{
    char *name = allocate(strlen(path) + 1, 3), *end = name;

    for (; *path; path++)
        end += sprintf(end, *path == '/' || *path == LAYER_ESCAPE ? "%%%02X" : "%c", *path);
    return name;
}

/* An overlay's root has the owner and the rights of its upper folder. */
static int make_upper(int folder, int lower)
{
    static const char *const names[] = {"system.posix_acl_access", "system.posix_acl_default",
                                        "security.selinux"};
    CLEANUP(closep) int upper = identity_open(folder, "upper", O_RDONLY);
    char value[XATTR_SIZE_MAX];
    struct stat status;

    if (upper != -ENOENT || (upper = identity_make_folder(folder, "draft", 0700)) < 0)
        return upper < 0 ? upper : take_fd(&upper);
    for (size_t i = 0; i < COUNT(names); i++) {
        ssize_t size = getxattr(identity_fd_path(lower).text, names[i], value, sizeof(value));

        if (size > 0 && fsetxattr(upper, names[i], value, size, 0) < 0)
            return -errno;
    }
    if (fstat(lower, &status) < 0 || fchown(upper, status.st_uid, status.st_gid) < 0 ||
        fchmod(upper, status.st_mode & 07777) < 0 || renameat(folder, "draft", folder, "upper") < 0)
        return -errno;
    return take_fd(&upper);
}

/*
 * With userxattr the account can read the overlay's marks, and a real folder cannot be renamed.
 * Otherwise the host's new files would turn up in it under names that no rule covers.
 */
static int open_overlay(int files, const char *name, const char *point)
{
    CLEANUP(closep) int folder = identity_make_folder(files, name, 0755);
    CLEANUP(closep) int top = folder < 0 ? folder : identity_make_folder(folder, "merged", 0700);
    CLEANUP(closep) int lower = -1, upper = -1, work = -1, mount = -1;
    int result;

    if (top < 0 || mount_is_root(top))
        return top < 0 ? top : take_fd(&top);
    if ((result = lower = identity_open(AT_FDCWD, point, O_PATH)) < 0 ||
        (result = upper = make_upper(folder, lower)) < 0 ||
        (result = work = identity_make_folder(folder, "work", 0700)) < 0 ||
        (result = mount = mount_create(
             "overlay", (const char *[]){"source", SOURCE, "lowerdir", identity_fd_path(lower).text,
                                         "upperdir", identity_fd_path(upper).text, "workdir",
                                         identity_fd_path(work).text, "userxattr", NULL, "index",
                                         "off", "xino", "auto", NULL})) < 0 ||
        (result = mount_attach(mount, top)) < 0)
        return result;
    return take_fd(&mount);
}

static bool is_read_only(int fd)
{
    struct statvfs system;

    return fstatvfs(fd, &system) == 0 && (system.f_flag & ST_RDONLY);
}

static const struct mount_entry *find_mount(const struct mount_table *table, int fd)
{
    int id = mount_id(fd);

    MOUNT_TABLE_EACH (entry, table)
        if (entry->id == id)
            return entry;
    return NULL;
}

static bool is_covered(const struct mount_table *table, const char *path)
{
    CLEANUP(closep) int fd = identity_open(AT_FDCWD, path, O_PATH);
    const struct mount_entry *entry = find_mount(table, fd);

    return fd == -ENOENT || (entry && streq(entry->source, SOURCE)) || is_read_only(fd);
}

/* A detached mount that can take the place of what is at this path. */
static int make_cover(int files, const struct mount_table *table, const char *path)
{
    CLEANUP(closep) int real = identity_open(AT_FDCWD, path, O_PATH), overlay = -1, part = -1;
    const struct mount_entry *entry = find_mount(table, real);
    CLEANUP(freep) char *name = NULL, *link = NULL, *target = NULL, *own = escape(path);
    struct stat status;
    const char *below;

    if (!entry || fstat(real, &status) < 0)
        return real < 0 ? real : -EAGAIN;
    if (!S_ISDIR(status.st_mode) || is_covered(table, path))
        return mount_copy_alone(real, S_ISDIR(status.st_mode) ? MOUNT_PLAIN : MOUNT_READ_ONLY);
    if (!path[1] || mount_entry_is_foreign(entry))
        return -EOPNOTSUPP;
    name = escape(entry->point);
    below = path + (entry->point[1] ? strlen(entry->point) : 0);
    link = path_join(LAYER_ROOTS, own);
    target = text_format("%s/upper%s", name, below);
    if ((overlay = open_overlay(files, name, entry->point)) < 0 ||
        (part = identity_open(overlay, below, O_PATH)) < 0)
        return overlay < 0 ? overlay : part;
    if (symlinkat(target, files, link) < 0 && errno != EEXIST)
        return -errno;
    return mount_copy_alone(part, MOUNT_PLAIN);
}

/* A cover hides the mounts below it, so theirs are made before it is attached. */
static int cover_all(int files, const struct mount_table *table, const struct list *points,
                     char **error)
{
    CLEANUP(freep) int *covers = allocate(points->count, sizeof(int));
    size_t count = 0;
    int result = 0;

    while (count < points->count &&
           (result = covers[count] = make_cover(files, table, points->items[count])) >= 0)
        count++;
    if (result < 0)
        text_fail(error, result,
                  "%s cannot carry a task's overlay: %m; it must be a local folder, and not /",
                  points->items[count]);
    for (size_t i = 0; i < count; i++) {
        CLEANUP(closep) int target = identity_open(AT_FDCWD, points->items[i], O_PATH);

        if (result >= 0)
            result = mount_attach(covers[i], target);
        close(covers[i]);
    }
    return result;
}

int layer_cover(int files, const struct list *paths, char **error)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(closep) int proc = open("/proc", O_PATH | O_CLOEXEC);
    CLEANUP(mount_table_clear) struct mount_table table = {0};
    CLEANUP(list_clear) struct list points = {0};
    int result = chdir("/") < 0 ? -errno : mount_table_read(proc, &table);

    for (size_t i = 0; i < paths->count; i++) {
        bool is_open = !is_covered(&table, paths->items[i]);

        if (is_open)
            list_add(&points, paths->items[i]);
        MOUNT_TABLE_EACH (entry, &table)
            if (path_is_within(entry->point, paths->items[i]) && access(entry->point, F_OK) == 0 &&
                (is_open || !is_covered(&table, entry->point)))
                list_add(&points, entry->point);
    }
    list_sort(&points);
    if (result == 0)
        result = cover_all(files, &table, &points, error);
    return result < 0 ? result : points.count > 0;
}

void layer_refresh(const struct mount_table *table)
{
    MOUNT_TABLE_EACH (entry, table)
        if (streq(entry->source, SOURCE) && starts_with(entry->point, PADDOCK_TASKS_DIR "/")) {
            CLEANUP(closep) int overlay = open(entry->point, O_PATH | O_CLOEXEC);

            mount_forget_names(overlay);
        }
}

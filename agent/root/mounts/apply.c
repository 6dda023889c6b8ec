#include "agent/root/mounts/apply.h"

#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/mounts/blanks.h"
#include "agent/root/mounts/mount.h"
#include "agent/root/mounts/screen.h"

#include <sys/statvfs.h>

static int restrict_file(const struct job *job, const struct file_operation *operation)
{
    CLEANUP(closep) int target = identity_open_past_modes(job->root, operation->path, O_PATH);
    struct statvfs mount;
    struct stat status;

    if (target < 0)
        return target == -ENOENT && (operation->flags & FILE_LEFT_OUT) ? 0 : target;
    if (fstat(target, &status) < 0)
        return -errno;
    if (operation->kind == OPERATION_HIDE || operation->kind == OPERATION_MISSING)
        return blank_hide(job, operation, target, &status);
    if (operation->kind == OPERATION_PIN)
        return blank_pin(job, target, &status);
    /* This also reaches a process that is in the folder. It fails while a file is being written. */
    if ((operation->flags & FILE_WAS_OPEN) && mount_is_root(target) &&
        mount_restrict(target, MOUNT_READ_ONLY) == 0)
        return 0;
    if (!job->fresh && fstatvfs(target, &mount) == 0 && (mount.f_flag & ST_RDONLY))
        return 0;
    return blank_attach(target, target);
}

/*
 * Nothing is made in a folder of the host's. Root makes entries only where the account cannot: the
 * store, and the base's /run and /dev.
 */
static int make_mount_point(const struct job *job, int folder, const char *parent, const char *name,
                            bool is_folder)
{
    struct stat status;

    if (fstat(folder, &status) < 0 || job_is_original(job, folder, parent, false))
        return -ENOENT;
    if (status.st_dev == job->store_device ||
        (path_own_folder(parent) && !path_is_temporary(parent) && status.st_uid == geteuid() &&
         !(status.st_mode & (S_IWGRP | S_IWOTH)))) {
        CLEANUP(identity_restore) struct identity before = identity_suspend();
        CLEANUP(closep) int writable = mount_copy_writable(folder);

        return writable < 0
                   ? writable
                   : blank_make(writable, name, is_folder, status.st_mode & 0444 ? 0755 : 0111);
    }
    return blank_make(folder, name, is_folder, 0755);
}

static int open_mount_point(const struct job *job, const char *path, bool is_folder)
{
    CLEANUP(freep) char *parent = path_parent(path);
    CLEANUP(closep) int folder = -1;
    int result = identity_open_past_modes(job->root, path, O_PATH);

    if (result != -ENOENT)
        return result;
    folder = open_mount_point(job, parent, true);
    result = folder < 0 ? folder : make_mount_point(job, folder, parent, basename(path), is_folder);
    return result < 0 ? result : identity_open_past_modes(folder, basename(path), O_PATH);
}

static int open_parent(int root, const char *path)
{
    CLEANUP(freep) char *parent = path_parent(path);

    return identity_open_past_modes(root, parent, O_PATH);
}

/* What is only to be read comes from the mirror, unless that has a folder of the sandbox's there.
 */
static int origin_of(const struct stage *stage, const struct file_operation *operation)
{
    enum operation_kind kind = operation->kind;

    if (kind == OPERATION_PRIVATE)
        return stage->base;
    return kind == OPERATION_SUBSTITUTE || (operation->flags & FILE_OWN) ||
                   (kind == OPERATION_SHOW && !path_own_folder(operation->path))
               ? stage->mirror
               : stage->host;
}

static int open_original(const struct job *job, const struct file_operation *operation)
{
    const struct stage *stage = job->stage;
    CLEANUP(freep) char *stand_in = NULL;

    if (operation->kind == OPERATION_PRIVATE)
        return identity_open_past_modes(stage->base_root, STAGE_HOME, O_PATH);
    if (operation->kind != OPERATION_SUBSTITUTE)
        return identity_open_reachable(
            origin_of(stage, operation) == stage->host ? stage->host_root : stage->mirror_root,
            operation->path, O_PATH);
    stand_in = path_join(streq(operation->source, STAND_IN_SENDMAIL) ? PADDOCK_LIBEXEC_DIR
                                                                     : SANDBOX_FILES_DIR,
                         operation->source);
    return identity_open_past_modes(stage->mirror_root, stand_in, O_PATH);
}

/* A mount can be copied only from within its namespace. */
static int copy_original(const struct job *job, int original, int origin, enum operation_kind kind)
{
    static const unsigned attributes[] = {
        [OPERATION_WRITE] = MOUNT_PLAIN,
        [OPERATION_SHOW] = MOUNT_READ_ONLY,
        [OPERATION_DEVICE] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY,
        [OPERATION_SOCKET] = MOUNT_READ_ONLY,
        [OPERATION_PRIVATE] = MOUNT_PLAIN,
        [OPERATION_SUBSTITUTE] = MOUNT_READ_ONLY,
        [OPERATION_DATABASE] = MOUNT_PLAIN,
    };
    /* A disk below the database's folder would stay in use, and out of reach. */
    int (*copy)(int, unsigned) = kind == OPERATION_DATABASE ? mount_copy_alone : mount_copy;
    int result = stage_enter(origin);
    CLEANUP(closep) int mount = result < 0 ? result : copy(original, attributes[kind]);

    if (mount >= 0 && kind == OPERATION_SHOW && origin == job->stage->host)
        result = mount_map(mount, job->stage->map);
    if (stage_enter(job->namespace) < 0)
        abort();
    return result < 0 ? result : take_fd(&mount);
}

/* A mount stays with its file when the host gives the name to another, as a server that restarts
 * does. */
static void let_go_of_replaced(const struct job *job, const char *path, const struct stat *wanted)
{
    CLEANUP(closep) int folder = open_parent(job->root, path);
    struct stat status;

    if (fstatat(folder, basename(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISDIR(status.st_mode) && status.st_dev != job->store_device &&
        !is_same_file(&status, wanted))
        mount_detach(folder, basename(path), true);
}

static bool is_the_one_seen(const struct file_operation *operation, const struct stat *status)
{
    return status->st_dev == operation->device && status->st_ino == operation->inode;
}

static int bring_in(const struct job *job, const struct file_operation *operation)
{
    bool stands_in = operation->kind >= OPERATION_PRIVATE;
    CLEANUP(closep) int original = open_original(job, operation), target = -1, mount = -1;
    struct stat wanted, present;

    if (original < 0 || fstat(original, &wanted) < 0)
        return original < 0 ? original : -errno;
    if (!stands_in && (!is_the_one_seen(operation, &wanted) || S_ISLNK(wanted.st_mode)))
        return -ENOENT;
    if (!job->fresh && S_ISDIR(wanted.st_mode))
        return 0;
    if (!job->fresh && !stands_in)
        let_go_of_replaced(job, operation->path, &wanted);
    target = open_mount_point(job, operation->path, S_ISDIR(wanted.st_mode));
    if (target < 0 || fstat(target, &present) < 0)
        return target < 0 ? target : -errno;
    if (S_ISDIR(wanted.st_mode) != S_ISDIR(present.st_mode))
        return -ENOENT;
    if (!job->fresh && is_same_file(&wanted, &present) && mount_is_root(target))
        return 0;
    mount = copy_original(job, original, origin_of(job->stage, operation), operation->kind);
    return mount < 0 ? mount : mount_attach(mount, target);
}

/* SQLite follows a link before it chooses the place of its journal. */
static int link_database(const struct job *job, const char *database)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(closep) int target = identity_open(job->root, database, O_PATH);
    CLEANUP(closep) int folder = open_parent(job->stage->host_root, database);
    CLEANUP(closep) int slot = -1, mount = -1, link = -1;
    CLEANUP(freep) char *path = NULL;
    struct stat file, parent;
    int result;

    if (fstat(target, &file) < 0 || fstat(folder, &parent) < 0)
        return -ENOENT;
    if (mount_is_root(target))
        return 0;
    if ((slot = blank_open(job, 'd', &parent)) < 0)
        return slot;
    if (!mount_is_root(slot) &&
        ((result = mount = copy_original(job, folder, job->stage->host, OPERATION_DATABASE)) < 0 ||
         (result = mount_attach(mount, slot)) < 0))
        return result;
    path = text_format(STAGE_STORE "/%s/%s", blank_name('d', &parent).text, basename(database));
    link = blank_open_link(job, blank_name('l', &file).text, path);
    return blank_attach(link, target);
}

/* In a live view a new screen would cover the mounts of other rules, unless its place is blank. */
static int raise_screen(const struct job *job, const struct file_operation *operation,
                        size_t n_after)
{
    const char *path = operation->path;
    CLEANUP(closep) int target = identity_open(job->root, path, O_PATH | O_DIRECTORY);
    CLEANUP(closep)
    int original = identity_open(job->stage->mirror_root, path, O_RDONLY | O_DIRECTORY);
    struct operations names = {(struct file_operation *)operation + 1};
    int result = target < 0 ? target : original;
    bool is_blank = job_is_on(target, job->store_device);
    struct stat folder;

    if (result < 0 || fstat(original, &folder) < 0 || (!job->fresh && !is_blank))
        return result < 0 ? result : 0;
    if (!is_blank || !mount_is_root(target)) {
        CLEANUP(closep) int blank = blank_open(job, 's', &folder);

        if ((result = blank_attach(blank, target)) < 0)
            return result;
        closep(&target);
        target = identity_open(job->root, path, O_PATH | O_DIRECTORY);
    }
    while (names.count < n_after && names.all[names.count].kind == OPERATION_NAME)
        names.count++;
    return job_is_on(target, job->store_device) ? screen_fill(target, original, &names) : -ENOENT;
}

/* Takes from a screen's entry what the host has since replaced, and gives what is left there. */
static int open_entry(const struct job *job, const struct file_operation *operation)
{
    CLEANUP(closep) int folder = open_parent(job->root, operation->path);
    const char *name = basename(operation->path);

    while (job_is_on(folder, job->store_device)) {
        CLEANUP(closep) int entry = identity_open(folder, name, O_PATH);
        struct stat status;

        if (entry < 0 || fstat(entry, &status) < 0)
            break;
        if (status.st_dev == job->store_device || is_the_one_seen(operation, &status) ||
            (operation->flags & FILE_RULED_BELOW) || mount_detach(folder, name, true) < 0)
            return take_fd(&entry);
    }
    return -ENOENT;
}

/* As in any live view, a folder is not brought in ahead of the rules inside it. */
static int show_entry(const struct job *job, const struct file_operation *operation)
{
    CLEANUP(closep) int target = open_entry(job, operation), original = -1, mount = -1;
    struct stat status;

    if (!job_is_on(target, job->store_device) || mount_is_root(target) ||
        (!job->fresh && (operation->flags & FILE_RULED_BELOW)))
        return 0;
    original = identity_open(job->stage->mirror_root, operation->path, O_PATH);
    if (original < 0 || fstat(original, &status) < 0 || S_ISLNK(status.st_mode) ||
        S_ISDIR(status.st_mode) != ((operation->flags & FILE_FOLDER) != 0))
        return -ENOENT;
    mount = copy_original(job, original, job->stage->mirror, OPERATION_SHOW);
    return mount < 0 ? mount : mount_attach(mount, target);
}

/* The kernel gives a nested sandbox a /proc only if it has one with nothing mounted in it. */
void job_keep_whole_proc(const struct job *job)
{
    CLEANUP(closep) int proc = identity_open(job->root, "/proc", O_PATH);
    CLEANUP(closep) int slot = blank_open(job, 'n', &(struct stat){.st_mode = S_IFDIR});
    CLEANUP(closep) int whole = mount_copy_alone(proc, MOUNT_PLAIN);

    mount_attach(whole, slot);
}

int job_carry_out(const struct job *job, const struct file_operation *operation, size_t n_after)
{
    enum operation_kind kind = operation->kind;
    bool widens = operation_widens(kind);
    int result;

    if (kind >= OPERATION_NAME ||
        (widens && !job->fresh && (operation->flags & (FILE_FOLDER | FILE_RULED_BELOW))))
        return 0;
    if (!job->fresh && kind == OPERATION_HIDE && (operation->flags & FILE_IN_SCREEN))
        closep(&(int){open_entry(job, operation)});
    if (kind == OPERATION_LIKENESS)
        return blank_give_likeness(job, operation);
    if (kind == OPERATION_SCREEN)
        result = raise_screen(job, operation, n_after);
    else if (kind == OPERATION_ENTRY)
        result = show_entry(job, operation);
    else if (kind <= OPERATION_SUBSTITUTE)
        result = bring_in(job, operation);
    else if (kind == OPERATION_DATABASE)
        result = link_database(job, operation->path);
    else
        result = restrict_file(job, operation);
    if (result == -ENOENT || result == -ENOTDIR || result == -ELOOP ||
        (widens && (result == -EROFS || result == -EACCES)))
        return widens ? VIEW_LACKS_OPENING : VIEW_LACKS_RESTRICTION;
    return result;
}

int job_apply(const struct job *job, const struct operations *operations, char **error)
{
    int gaps = 0, failure = 0;

    if (!job->fresh)
        blanks_sweep(job, operations);
    /* One failure must not cost running commands the rules that come after it. */
    for (size_t i = 0; i < operations->count && !(job->fresh && failure); i++) {
        int result = job_carry_out(job, &operations->all[i], operations->count - i - 1);

        if (result >= 0)
            gaps |= result;
        else if (failure == 0)
            failure = text_fail(error, result, "cannot apply the file rule for %s: %m",
                                operations->all[i].path);
    }
    return failure < 0 ? failure : gaps;
}

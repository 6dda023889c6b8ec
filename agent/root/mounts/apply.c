#include "agent/root/mounts/apply.h"

#include "agent/lib/identity.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/planner/files/effective.h"
#include "agent/planner/files/operations.h"
#include "agent/planner/files/screen.h"
#include "agent/root/mounts/mount.h"

#include <sys/statvfs.h>

struct job {
    const struct stage *stage;
    int namespace;
    int root;
    int store; /* the view's own tmpfs, in the staging folder */
    dev_t store_device;
    bool fresh;
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int make_entry(int folder, const char *name, bool is_folder)
{
    int result = is_folder ? mkdirat(folder, name, 0755) : mknodat(folder, name, S_IFREG, 0);

    return result < 0 && errno != EEXIST ? -errno : 0;
}

struct blank_name {
    char text[48];
};

static struct blank_name blank_name(char purpose, const struct stat *status)
{
    struct blank_name name;

    snprintf(name.text, sizeof(name.text), "%c%o-%jx-%jx", purpose, status->st_mode >> 12,
             (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    return name;
}

/* An empty folder, or a file that nobody may open, named after the file that it is for. */
static int open_blank(const struct job *job, char purpose, const struct stat *status)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    struct blank_name name = blank_name(purpose, status);
    int result = make_entry(job->store, name.text, S_ISDIR(status->st_mode));

    return result < 0 ? result : identity_open(job->store, name.text, O_PATH);
}

static int attach_copy(int source, int target)
{
    CLEANUP(closep) int mount = source < 0 ? source : mount_copy(source, MOUNT_READ_ONLY);

    return mount < 0 ? mount : mount_attach(mount, target);
}

static int hide(const struct job *job, int target, const struct stat *status)
{
    CLEANUP(closep) int blank = -1;

    if (status->st_dev == job->store_device)
        return 0;
    blank = open_blank(job, 'h', status);
    return attach_copy(blank, target);
}

/* `git clean` and `git stash -u` would fail on an empty folder that they cannot remove. */
static int open_placeholder(const struct job *job)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();

    if (mkdirat(job->store, "placeholder", 0755) == 0) {
        CLEANUP(closep)
        int fd = openat(job->store, "placeholder/.gitignore", O_WRONLY | O_CREAT | O_CLOEXEC, 0444);

        if (fd < 0 || dprintf(fd, "# Paddock keeps this name from the sandbox.\n*\n") < 0)
            return -errno;
    }
    return identity_open(job->store, "placeholder", O_PATH);
}

static int make_read_only(const struct job *job, int target, bool with_placeholder)
{
    CLEANUP(closep) int placeholder = -1;
    struct statvfs status;

    if (!job->fresh && fstatvfs(target, &status) == 0 && (status.f_flag & ST_RDONLY))
        return 0;
    if (!with_placeholder)
        return attach_copy(target, target);
    placeholder = open_placeholder(job);
    return attach_copy(placeholder, target);
}

/*
 * The kernel refuses to rename or remove what is a mount point anywhere in the namespace. On the
 * visible path, a mount would make renames into and out of the folder fail with EXDEV. So the file
 * is bound a second time, in the staging folder, and mounted on there.
 */
static int pin(const struct job *job, int target, const struct stat *status)
{
    CLEANUP(closep) int slot = open_blank(job, 'p', status), second = -1, cover = -1;
    int result;

    if (slot < 0)
        return slot;
    if (mount_is_root(slot))
        return 0;
    cover = mount_copy_alone(slot, MOUNT_READ_ONLY);
    second = cover < 0 ? cover : mount_copy_alone(target, MOUNT_READ_ONLY);
    result = second < 0 ? second : mount_attach(second, slot);
    return result < 0 ? result : mount_attach(cover, second);
}

static int restrict_node(const struct job *job, const struct operation *operation)
{
    CLEANUP(closep)
    int target = identity_open_past_modes(job->root, operation->node->path, O_PATH);
    struct stat status;

    if (target < 0)
        return target;
    if (fstat(target, &status) < 0)
        return -errno;
    if (operation->kind == OPERATION_HIDE)
        return hide(job, target, &status);
    if (operation->kind == OPERATION_PIN)
        return pin(job, target, &status);
    /* This also reaches a process that is in the folder. It fails while a file is being written. */
    if (operation->node->had && mount_is_root(target) &&
        mount_restrict(target, MOUNT_READ_ONLY) == 0)
        return 0;
    return make_read_only(job, target,
                          operation->kind == OPERATION_PLACEHOLDER && S_ISDIR(status.st_mode));
}

/* Root makes entries only where the account cannot: the store, and the base's /run and /dev. */
static int make_mount_point(const struct job *job, int folder, const struct node *node)
{
    struct stat status;

    if (fstat(folder, &status) < 0)
        return -errno;
    if (status.st_dev == job->store_device ||
        (node->shadowed && !path_is_temporary(node->path) && status.st_uid == geteuid() &&
         !(status.st_mode & (S_IWGRP | S_IWOTH)) && effective_inherited(node) == ACCESS_ABSENT)) {
        CLEANUP(identity_restore) struct identity before = identity_suspend();
        CLEANUP(closep) int writable = mount_copy_writable(folder);

        return writable < 0 ? writable : make_entry(writable, node->name, node_is_folder(node));
    }
    if (effective_inherited(node) != ACCESS_ABSENT && effective_inherited(node) != ACCESS_PRIVATE)
        return -ENOENT;
    return make_entry(folder, node->name, node_is_folder(node));
}

static int open_mount_point(const struct job *job, const struct node *node)
{
    CLEANUP(closep) int folder = -1;
    int result = identity_open_past_modes(job->root, node->path, O_PATH);

    if (result != -ENOENT || !node->parent)
        return result;
    folder = open_mount_point(job, node->parent);
    result = folder < 0 ? folder : make_mount_point(job, folder, node);
    return result < 0 ? result : identity_open_past_modes(folder, node->name, O_PATH);
}

static int open_original(const struct job *job, const struct operation *operation)
{
    const struct node *node = operation->node;
    const struct stage *stage = job->stage;

    if (operation->kind == OPERATION_PRIVATE)
        return identity_open_past_modes(stage->base_root, STAGE_HOME, O_PATH);
    if (operation->kind == OPERATION_SUBSTITUTE)
        return identity_open_past_modes(stage->base_root, node->substitute, O_PATH);
    return identity_open_past_modes(node->own ? stage->base_root : stage->host_root, node->path,
                                    O_PATH);
}

/* A mount can be copied only from within its namespace. */
static int copy_original(const struct job *job, int original, bool from_base,
                         enum operation_kind kind)
{
    static const unsigned attributes[] = {
        [OPERATION_WRITE] = MOUNT_PLAIN,
        [OPERATION_SHOW] = MOUNT_READ_ONLY,
        [OPERATION_DEVICE] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY,
        [OPERATION_PRIVATE] = MOUNT_PLAIN,
        [OPERATION_SUBSTITUTE] = MOUNT_READ_ONLY,
        [OPERATION_DATABASE] = MOUNT_PLAIN,
    };
    /* A disk below the database's folder would stay in use, and out of reach. */
    int (*copy)(int, unsigned) = kind == OPERATION_DATABASE ? mount_copy_alone : mount_copy;
    int result = stage_enter(from_base ? job->stage->base : job->stage->host);
    CLEANUP(closep) int mount = result < 0 ? result : copy(original, attributes[kind]);

    result = stage_enter(job->namespace);
    return result < 0 ? result : take_fd(&mount);
}

/* Nothing can be mounted on a file that has lost its name, as a socket does when its server
 * restarts. */
static void remove_dead_socket(const struct job *job, const struct node *node)
{
    CLEANUP(closep) int folder = identity_open_past_modes(job->root, node->parent->path, O_PATH);
    struct stat status;

    if (fstatat(folder, node->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISSOCK(status.st_mode) && status.st_nlink == 0)
        mount_detach(folder, node->name, true);
}

static int bring_in(const struct job *job, const struct operation *operation)
{
    const struct node *node = operation->node;
    bool stands_in = operation->kind >= OPERATION_PRIVATE;
    CLEANUP(closep) int original = open_original(job, operation), target = -1, mount = -1;
    struct stat wanted, present;

    if (!job->fresh && operation->kind == OPERATION_SHOW && S_ISSOCK(node->status.st_mode))
        remove_dead_socket(job, node);
    target = original < 0 ? original : open_mount_point(job, node);
    if (target < 0)
        return target;
    if (fstat(original, &wanted) < 0 || fstat(target, &present) < 0)
        return -errno;
    if ((!stands_in && !is_same_file(&wanted, &node->status)) ||
        (!stands_in && S_ISLNK(wanted.st_mode)) ||
        S_ISDIR(wanted.st_mode) != S_ISDIR(present.st_mode))
        return -ENOENT;
    if (!job->fresh && is_same_file(&wanted, &present) && mount_is_root(target))
        return 0;
    mount = copy_original(job, original, stands_in || node->own, operation->kind);
    return mount < 0 ? mount : mount_attach(mount, target);
}

/* SQLite follows a link before it chooses the place of its journal. */
static int link_database(const struct job *job, const struct node *node)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(closep) int target = identity_open(job->root, node->path, O_PATH);
    CLEANUP(closep) int folder = identity_open(job->stage->host_root, node->parent->path, O_PATH);
    CLEANUP(closep) int slot = open_blank(job, 'd', &node->parent->status), mount = -1, link = -1;
    CLEANUP(freep) char *path = NULL;
    int result;

    if (target < 0 || folder < 0 || slot < 0)
        return target < 0 ? target : folder < 0 ? folder : slot;
    if (mount_is_root(target))
        return 0;
    if (!mount_is_root(slot) &&
        ((result = mount = copy_original(job, folder, false, OPERATION_DATABASE)) < 0 ||
         (result = mount_attach(mount, slot)) < 0))
        return result;
    path =
        text_format(STAGE_STORE "/%s/%s", blank_name('d', &node->parent->status).text, node->name);
    if (!path)
        return -ENOMEM;
    if (symlinkat(path, job->store, blank_name('l', &node->status).text) < 0 && errno != EEXIST)
        return -errno;
    link = identity_open(job->store, blank_name('l', &node->status).text, O_PATH);
    return attach_copy(link, target);
}

static bool is_in_store(const struct job *job, int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_dev == job->store_device;
}

/* In a live view a new screen would cover the mounts of other rules, unless its place is blank. */
static int raise_screen(const struct job *job, const struct node *node)
{
    CLEANUP(closep) int target = identity_open(job->root, node->path, O_PATH | O_DIRECTORY);
    CLEANUP(closep) int original = identity_open(job->stage->base_root, node->path, O_PATH);
    int result = target < 0 ? target : original;

    if (result < 0 || (!job->fresh && !is_in_store(job, target)))
        return result < 0 ? result : 0;
    if (!is_in_store(job, target) || !mount_is_root(target)) {
        CLEANUP(closep) int blank = open_blank(job, 's', &node->status);

        if ((result = attach_copy(blank, target)) < 0)
            return result;
        closep(&target);
        target = identity_open(job->root, node->path, O_PATH | O_DIRECTORY);
    }
    return target < 0 ? target : screen_fill(node, target, original);
}

/* Takes from a screen's entry what the host has since replaced, and gives what is left there. */
static int open_entry(const struct job *job, const struct node *node)
{
    CLEANUP(closep) int folder = identity_open(job->root, node->parent->path, O_PATH);

    if (folder < 0 || !is_in_store(job, folder))
        return -ENOENT;
    for (;;) {
        CLEANUP(closep) int entry = identity_open(folder, node->name, O_PATH);
        struct stat status;

        if (entry < 0 || fstat(entry, &status) < 0)
            return -ENOENT;
        if (status.st_dev == job->store_device || is_same_file(&status, &node->status) ||
            node->ruled_below || mount_detach(folder, node->name, true) < 0)
            return take_fd(&entry);
    }
}

/* As in any live view, a folder is not brought in ahead of the rules inside it. */
static int show_entry(const struct job *job, const struct node *node)
{
    CLEANUP(closep) int target = open_entry(job, node), original = -1, mount = -1;
    struct stat status;

    if (target < 0 || !is_in_store(job, target) || mount_is_root(target) ||
        (!job->fresh && node->ruled_below))
        return 0;
    original = identity_open(job->stage->base_root, node->path, O_PATH);
    if (original < 0 || fstat(original, &status) < 0 ||
        (status.st_mode & S_IFMT) != (node->status.st_mode & S_IFMT))
        return -ENOENT;
    mount = copy_original(job, original, true, OPERATION_SHOW);
    return mount < 0 ? mount : mount_attach(mount, target);
}

/* Gives a set of apply_gap, or a negative errno. */
static int carry_out(const struct job *job, const struct operation *operation)
{
    bool widens = operation_widens(operation);
    int result;

    if (widens && !job->fresh && node_is_folder(operation->node))
        return 0;
    if (!job->fresh && operation->kind == OPERATION_HIDE && operation->node->parent->screened)
        closep(&(int){open_entry(job, operation->node)});
    if (operation->kind == OPERATION_SCREEN)
        result = raise_screen(job, operation->node);
    else if (operation->kind == OPERATION_ENTRY)
        result = show_entry(job, operation->node);
    else if (operation->kind <= OPERATION_SUBSTITUTE)
        result = bring_in(job, operation);
    else if (operation->kind == OPERATION_DATABASE)
        result = link_database(job, operation->node);
    else
        result = restrict_node(job, operation);
    if (result == -ENOENT || result == -ENOTDIR || result == -ELOOP ||
        (widens && (result == -EROFS || result == -EACCES)))
        return widens ? APPLY_LACKS_OPENING : APPLY_LACKS_RESTRICTION;
    return result;
}

static int open_store(struct job *job)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    struct stat status;

    job->root = open("/", O_PATH | O_CLOEXEC);
    job->store = job->root < 0 ? -errno : identity_open(job->root, STAGE_STORE, O_PATH);
    if (job->store >= 0 && job->fresh) {
        CLEANUP(closep) int target = job->store;
        int result;

        job->store = mount_create("tmpfs", (const char *[]){"mode", "700", NULL});
        result = job->store < 0 ? job->store : mount_attach(job->store, target);
        if (result < 0)
            return result;
    }
    if (job->store < 0)
        return job->store;
    if (fstat(job->store, &status) < 0)
        return -errno;
    job->store_device = status.st_dev;
    return 0;
}

static void close_job(struct job *job)
{
    closep(&job->root);
    closep(&job->store);
    stage_return(&job->stage);
}

int apply_layout(const struct stage *stage, const struct layout *layout, int namespace, bool fresh,
                 char **error)
{
    CLEANUP(close_job) struct job job = {stage, namespace, -1, -1, .fresh = fresh};
    int result = stage_enter(namespace), gaps = 0, failure = 0;

    if (result == 0)
        result = open_store(&job);
    if (result < 0)
        return text_fail(error, result, "cannot enter a view of the sandbox: %s",
                         strerror(-result));
    /* One failure must not cost running commands the rules that come after it. */
    for (size_t i = 0; i < layout->n_operations && !(fresh && failure); i++) {
        result = carry_out(&job, &layout->operations[i]);
        if (result >= 0)
            gaps |= result;
        else if (failure == 0)
            failure = text_fail(error, result, "cannot apply the file rule for %s: %s",
                                layout->operations[i].node->path, strerror(-result));
    }
    return failure < 0 ? failure : gaps;
}

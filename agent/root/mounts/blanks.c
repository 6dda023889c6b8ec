#include "agent/root/mounts/blanks.h"

#include "agent/lib/text.h"
#include "agent/root/mounts/mount.h"

struct blank_name blank_name(char purpose, const struct stat *status)
{
    struct blank_name name;

    snprintf(name.text, sizeof(name.text), "%c%o-%jx-%jx", purpose, status->st_mode >> 12,
             (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    return name;
}

int blank_make(int folder, const char *name, bool is_folder, mode_t mode)
{
    int result = is_folder ? mkdirat(folder, name, mode) : mknodat(folder, name, S_IFREG, 0);

    return result < 0 && errno != EEXIST ? -errno : 0;
}

int blank_open(const struct job *job, char purpose, const struct stat *status)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    struct blank_name name = blank_name(purpose, status);
    int result = blank_make(job->store, name.text, S_ISDIR(status->st_mode), 0);

    return result < 0 ? result : identity_open(job->store, name.text, O_PATH);
}

int blank_open_link(const struct job *job, const char *name, const char *target)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();

    if (symlinkat(target, job->store, name) < 0 && errno != EEXIST)
        return -errno;
    return identity_open(job->store, name, O_PATH);
}

int blank_attach(int source, int target)
{
    CLEANUP(closep) int mount = source < 0 ? source : mount_copy(source, MOUNT_READ_ONLY);

    return mount < 0 ? mount : mount_attach(mount, target);
}

int blank_hide(const struct job *job, const struct file_operation *operation, int target,
               const struct stat *status)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    const struct stat seen = {
        .st_dev = operation->device, .st_ino = operation->inode, .st_mode = status->st_mode};
    CLEANUP(closep) int blank = -1;

    if (status->st_dev != job->store_device)
        blank = operation->kind == OPERATION_MISSING && !S_ISDIR(status->st_mode)
                    ? blank_open_link(job, "missing", SANDBOX_MISSING)
                    : blank_open(job, 'h', &seen);
    if (S_ISDIR(status->st_mode) && (operation->flags & (FILE_PASSABLE | FILE_LISTABLE)) &&
        fchmodat(job->store, blank_name('h', &seen).text,
                 operation->flags & FILE_LISTABLE ? 0555 : 0111, 0) < 0 &&
        errno != ENOENT)
        return -errno;
    identity_restore(&before);
    return status->st_dev == job->store_device ? 0 : blank_attach(blank, target);
}

/*
 * The kernel refuses to rename or remove what is a mount point anywhere in the namespace. On the
 * visible path, a mount would make renames into and out of the folder fail with EXDEV. So the file
 * is bound a second time, in the staging folder, and mounted on there.
 */
int blank_pin(const struct job *job, int target, const struct stat *status)
{
    CLEANUP(closep) int slot = blank_open(job, 'p', status), second = -1, cover = -1;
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

/* All of it happens in the store, where only root has made anything. */
int blank_give_likeness(const struct job *job, const struct file_operation *operation)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(freep) char *path = NULL;
    CLEANUP(closep) int fd = -1;
    char *rest;
    size_t length = strtoul(operation->source, &rest, 10);
    mode_t mode = strtoul(rest, &rest, 10);
    off_t size = (uint32_t)strtoul(rest, &rest, 10);
    const struct timespec time = {(uint32_t)strtoul(rest, NULL, 10)};
    const char *below = operation->path + strnlen(operation->path, length);
    const struct stat hidden = {.st_dev = operation->device,
                                .st_ino = operation->inode,
                                .st_mode = *below ? S_IFDIR : S_IFREG};

    path = text_format("%s%s", blank_name('h', &hidden).text, below);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        blank_make(job->store, path, true, 0111);
    }
    blank_make(job->store, path, S_ISDIR(mode), 0111);
    fd = S_ISREG(mode) ? identity_open(job->store, path, O_WRONLY) : -1;
    if (fd >= 0 && (ftruncate(fd, size) < 0 || fchmod(fd, mode & S_IXUSR) < 0 ||
                    futimens(fd, (struct timespec[]){time, time}) < 0))
        return -errno;
    return 0;
}

/* With a file the kernel takes the mount that is on it, but not the pin's second binding. */
static bool is_dead_pin(const struct job *job, const char *name)
{
    struct stat status;

    return *name == 'p' && fstatat(job->store, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_nlink == 0;
}

/* A blank that is still mounted goes on hiding without its name. */
void blanks_sweep(const struct job *job, const struct operations *operations)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(closedirp) DIR *list = identity_list(job->store, ".");
    CLEANUP(freep) ino_t *wanted = allocate(operations->count, sizeof(*wanted));
    const struct dirent *entry;

    for (size_t i = 0; i < operations->count; i++)
        wanted[i] = operations->all[i].inode;
    qsort(wanted, operations->count, sizeof(*wanted), compare_inodes);
    while (list && (entry = readdir(list))) {
        const char *name = entry->d_name;
        ino_t inode = *name == 'h' ? strtoull(strrchr(name, '-') + 1, NULL, 16) : 0;

        if (is_dead_pin(job, name) ? mount_detach(job->store, name, true) == 0
                                   : inode && !bsearch(&inode, wanted, operations->count,
                                                       sizeof(inode), compare_inodes))
            unlinkat(job->store, name, entry->d_type == DT_DIR ? AT_REMOVEDIR : 0);
    }
}

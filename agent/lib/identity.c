#include "agent/lib/identity.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/path.h"

#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static struct identity become(uid_t uid, gid_t gid, mode_t mask)
{
    struct identity before = {.gid = setfsgid(gid), .umask = umask(mask)};

    before.uid = setfsuid(uid);
    return before;
}

struct identity identity_assume(const struct settings_account *account)
{
    return become(account->uid, account->gid, 022);
}

struct identity identity_suspend(void)
{
    return become(geteuid(), getegid(), 022);
}

void identity_restore(const struct identity *before)
{
    int saved = errno;

    become(before->uid, before->gid, before->umask);
    errno = saved;
}

int identity_open(int root, const char *path, int flags)
{
    struct open_how how = {
        .flags = flags | O_CLOEXEC | O_NOFOLLOW,
        .resolve = RESOLVE_NO_SYMLINKS,
    };
    int fd;

    path += strspn(path, "/");
    fd = (int)syscall(SYS_openat2, root, *path ? path : ".", &how, sizeof(how));
    return fd < 0 ? -errno : fd;
}

int identity_open_past_modes(int root, const char *path, int flags)
{
    int fd = identity_open(root, path, flags);

    if (fd == -EACCES) {
        CLEANUP(identity_restore) struct identity before = identity_suspend();

        fd = identity_open(root, path, flags);
    }
    return fd;
}

uid_t identity_assumed_uid(void)
{
    return (uid_t)setfsuid((uid_t)-1);
}

int identity_open_reachable(int root, const char *path, int flags)
{
    CLEANUP(closep) int folder = -1;
    CLEANUP(freep) char *parent = NULL;
    int fd = identity_open(root, path, flags);
    struct stat status;

    if (fd != -EACCES || streq(path, "/"))
        return fd;
    parent = path_parent(path);
    folder = identity_open_reachable(root, parent, O_PATH);
    if (folder < 0 || fstat(folder, &status) < 0)
        return folder < 0 ? folder : -errno;
    if (status.st_uid == identity_assumed_uid())
        return identity_open_past_modes(folder, basename(path), flags);
    return identity_open(folder, basename(path), flags);
}

int identity_make_folder(int parent, const char *name, mode_t mode)
{
    if (mkdirat(parent, name, mode) < 0 && errno != EEXIST)
        return -errno;
    return identity_open(parent, name, O_RDONLY | O_DIRECTORY);
}

DIR *identity_list(int root, const char *path)
{
    CLEANUP(closep) int fd = identity_open(root, path, O_RDONLY | O_DIRECTORY);
    DIR *list = fd < 0 ? NULL : fdopendir(fd);

    if (list)
        take_fd(&fd);
    return list;
}

struct fd_path identity_fd_path(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

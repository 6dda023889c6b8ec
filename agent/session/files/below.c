#include "agent/session/files/below.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/identity.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

static int root = -1;

void below_start(int real_root)
{
    root = real_root;
}

bool below_is_task(void)
{
    return root >= 0;
}

int below_open(const char *path, bool to_list)
{
    int how = O_NOFOLLOW | O_CLOEXEC | (to_list ? O_RDONLY | O_DIRECTORY : O_PATH), fd;

    if (root < 0)
        return -ENOENT;
    fd = openat(root, path[1] ? path + 1 : ".", how);
    return fd >= 0 ? fd : errno == ENOTDIR || errno == ELOOP ? -ENOENT : -errno;
}

int below_open_twin(int fd, bool to_list)
{
    char path[PATH_MAX] = "";
    struct statfs system;

    if (root < 0 || fstatfs(fd, &system) < 0 || system.f_type != OVERLAYFS_SUPER_MAGIC)
        return -ENOENT;
    return readlink(identity_fd_path(fd).text, path, sizeof(path) - 1) > 0
               ? below_open(path, to_list)
               : -errno;
}

#include "agent/lib/disk.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/identity.h"

#include <sys/stat.h>

static int reopen(int handle)
{
    int fd = open(identity_fd_path(handle).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

static int open_listing(int handle, const struct stat *folder, unsigned flags)
{
    int fd = reopen(handle);

    if (fd == -EACCES &&
        (folder->st_uid == identity_assumed_uid() ||
         ((flags & OPEN_UNLISTABLE) && faccessat(handle, ".", X_OK, AT_EACCESS) == 0))) {
        CLEANUP(identity_restore) struct identity before = identity_suspend();

        fd = reopen(handle);
    }
    return fd;
}

int disk_open(int root, const char *path, unsigned flags)
{
    /* Asking for a folder sets off the automounter. */
    int folder = flags & (OPEN_FOLDER | OPEN_LISTING) ? O_DIRECTORY : 0;
    CLEANUP(closep) int handle = identity_open_reachable(root, path, O_PATH | folder);
    struct stat status;

    if (handle < 0 || fstat(handle, &status) < 0)
        return handle < 0 ? handle : -errno;
    if (flags & OPEN_LISTING)
        return open_listing(handle, &status, flags);
    /* Nothing is opened for reading before it is known to be a regular file. */
    if (flags & OPEN_CONTENT)
        return S_ISREG(status.st_mode) ? reopen(handle) : -EINVAL;
    return take_fd(&handle);
}

#include "agent/root/network/state.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/replace.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

int state_open(int state_fd, const char *name, size_t size)
{
    CLEANUP(closep)
    int fd = state_fd < 0 ? memfd_create(name, MFD_CLOEXEC)
                          : openat(state_fd, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    return fd < 0 || ftruncate(fd, (off_t)size) < 0 ? -errno : take_fd(&fd);
}

int state_write(int state_fd, const char *name, const char *text)
{
    CLEANUP(closep) int fd = state_fd < 0 ? state_open(-1, name, 0) : -1;
    int result;

    if (state_fd < 0)
        return fd < 0 || dprintf(fd, "%s", text) < 0 ? -errno : take_fd(&fd);
    result = replace_file(state_fd, name, 0600, text);
    return result < 0 ? result : state_open_newer(state_fd, name, -1);
}

int state_open_newer(int state_fd, const char *name, int known_fd)
{
    CLEANUP(closep) int fd = openat(state_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat current, known;

    if (fd < 0 || fstat(fd, &current) < 0)
        return -errno;
    if (known_fd >= 0 && fstat(known_fd, &known) == 0 && known.st_ino == current.st_ino)
        return -EALREADY;
    return take_fd(&fd);
}

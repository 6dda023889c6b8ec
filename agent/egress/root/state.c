#include "agent/egress/root/state.h"

#include "agent/base/cleanup.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define RULES "egress-rules"
#define NEW_RULES "egress-rules.new"

int state_open(int state_fd, const char *name, size_t size)
{
    CLEANUP(closep)
    int fd = state_fd < 0 ? memfd_create(name, MFD_CLOEXEC)
                          : openat(state_fd, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    return fd < 0 || ftruncate(fd, (off_t)size) < 0 ? -errno : take_fd(&fd);
}

int state_write_rules(int state_fd, const json_t *document)
{
    CLEANUP(closep) int fd = state_open(state_fd, NEW_RULES, 0);
    CLEANUP(freep) char *text = json_dumps(document, JSON_COMPACT);

    if (fd < 0 || !text)
        return fd < 0 ? fd : -ENOMEM;

    size_t length = strlen(text);
    ssize_t written = write(fd, text, length);
    explicit_bzero(text, length);
    if (written != (ssize_t)length)
        return written < 0 ? -errno : -ENOSPC;
    if (state_fd < 0)
        return take_fd(&fd);
    if (renameat(state_fd, NEW_RULES, state_fd, RULES) < 0)
        return -errno;
    return state_open_newer_rules(state_fd, -1);
}

int state_open_newer_rules(int state_fd, int known_fd)
{
    CLEANUP(closep) int fd = openat(state_fd, RULES, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat current, known;

    if (fd < 0 || fstat(fd, &current) < 0)
        return -errno;
    if (known_fd >= 0 && fstat(known_fd, &known) == 0 && known.st_ino == current.st_ino)
        return -EALREADY;
    return take_fd(&fd);
}

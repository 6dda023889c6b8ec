#include "agent/recorder/proc.h"

#include <fcntl.h>
#include <limits.h>

#define PATH_SIZE 64

static const char *path_of(pid_t pid, const char *name, char path[PATH_SIZE])
{
    snprintf(path, PATH_SIZE, "/proc/%d/%s", pid, name);
    return path;
}

int proc_status(pid_t pid, char status[PROC_STATUS_SIZE])
{
    char path[PATH_SIZE];
    ssize_t length = process_read(AT_FDCWD, path_of(pid, "status", path), status, PROC_STATUS_SIZE);

    return length < 0 ? (int)length : 0;
}

char *proc_link(pid_t pid, const char *name)
{
    char path[PATH_SIZE], target[PATH_MAX];
    ssize_t length = readlink(path_of(pid, name, path), target, sizeof(target));

    return length < 0 ? NULL : strndup(target, length);
}

int proc_open(pid_t pid, const char *name)
{
    char path[PATH_SIZE];
    int fd = open(path_of(pid, name, path), O_PATH | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

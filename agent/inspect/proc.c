#include "agent/inspect/proc.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>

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

/* A status file costs far more. Older kernels need it, and so does any thread but the first. */
int proc_family(pid_t thread, pid_t *process, pid_t *parent, uid_t *uid)
{
    CLEANUP(closep) int fd = (int)syscall(SYS_pidfd_open, thread, 0);
    struct proc_info info = {0};
    char status[PROC_STATUS_SIZE];
    int result;

    if (fd < 0 || ioctl(fd, PROC_GET_INFO, &info) < 0) {
        if ((result = proc_status(thread, status)) < 0)
            return result;
        info.process = process_field(status, "Tgid", 10, 0);
        info.parent = process_field(status, "PPid", 10, 0);
        info.uid = process_field(status, "Uid", 10, 0);
    }
    *process = (pid_t)info.process;
    *parent = (pid_t)info.parent;
    *uid = info.uid;
    return 0;
}

static char *read_link(const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof(target));

    return length < 0 ? NULL : strndup(target, length);
}

char *proc_link(pid_t pid, const char *name)
{
    char path[PATH_SIZE];

    return read_link(path_of(pid, name, path));
}

char *proc_own_link(int fd)
{
    char path[PATH_SIZE];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return read_link(path);
}

int proc_open(pid_t pid, const char *name)
{
    char path[PATH_SIZE];
    int fd = open(path_of(pid, name, path), O_PATH | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

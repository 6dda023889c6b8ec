#include "pam_module/descriptors.h"

#include "agent/lib/message.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>

#define JOB_HEADING "#!/bin/sh\n# atrun "

/* Visits each descriptor until a visit gives something other than 0, and gives that. */
static int each_descriptor(int (*visit)(int fd, const struct stat *file, const void *data),
                           const void *data)
{
    CLEANUP(closedirp) DIR *list = opendir("/proc/self/fd");
    const struct dirent *entry;
    int result = 0;

    if (!list)
        return -errno;
    while (result == 0 && (entry = readdir(list))) {
        int fd = wire_number(entry->d_name);
        struct stat file;

        if (fd >= 0 && fd != dirfd(list))
            result = fstat(fd, &file) < 0 ? -errno : visit(fd, &file, data);
    }
    return result;
}

/* /proc/self/fd opens a file anew on the mount that it came from, so that one must be read-only. */
static int move_to_read_only_mount(int fd)
{
    int flags = AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC;
    CLEANUP(closep) int tree = (int)syscall(SYS_open_tree, fd, "", flags), copy = -1;
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", tree);
    /* The service keeps the original, and with it the caller's lock. */
    if (tree < 0 ||
        syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, &read_only, sizeof(read_only)) < 0 ||
        (copy = open(path, O_RDONLY | O_CLOEXEC)) < 0 || fcntl(fd, F_DUPFD_CLOEXEC, 3) < 0 ||
        lseek(copy, lseek(fd, 0, SEEK_CUR), SEEK_SET) < 0 || dup2(copy, fd) < 0)
        return -errno;
    return 0;
}

/* An ACL's mask shows as the group's bits. A file with no name, a here-document, is nobody's. */
static int withhold(int fd, const struct stat *file, const void *account)
{
    bool opens_paths = S_ISDIR(file->st_mode) || (fcntl(fd, F_GETFL) & O_PATH);
    bool may_write = file->st_uid == *(const uid_t *)account || file->st_mode & (S_IWGRP | S_IWOTH);
    CLEANUP(closep) int null = -1;

    if (!opens_paths && S_ISREG(file->st_mode) && file->st_nlink > 0 && may_write &&
        (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY && fcntl(fd, F_GETFD) == 0)
        return move_to_read_only_mount(fd);
    if (fd > STDERR_FILENO)
        return (opens_paths || isatty(fd)) && fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 ? -errno : 0;
    if (opens_paths && ((null = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0 || dup2(null, fd) < 0))
        return -errno;
    return 0;
}

int descriptors_withhold(uid_t account)
{
    return each_descriptor(withhold, &account);
}

/* The kernel copies the job, so nothing here reads past the heading that at wrote. */
static int prefix_job(int fd, const struct stat *file, const void *commands)
{
    CLEANUP(closep) int copy = -1;
    char heading[sizeof(JOB_HEADING)] = "";
    off_t offset = 0;
    ssize_t sent;

    if (!S_ISREG(file->st_mode) || pread(fd, heading, sizeof(heading) - 1, 0) < 0 ||
        !streq(heading, JOB_HEADING))
        return 0;
    copy = memfd_create("at-job", MFD_CLOEXEC);
    if (copy < 0 || dprintf(copy, "%s", (const char *)commands) < 0)
        return -errno;
    while ((sent = sendfile(copy, fd, &offset, INT_MAX)) > 0)
        ;
    if (sent < 0 || lseek(copy, 0, SEEK_SET) < 0 ||
        dup3(copy, fd, fcntl(fd, F_GETFD) ? O_CLOEXEC : 0) < 0)
        return -errno;
    return 0;
}

int descriptors_prefix_job(const char *commands)
{
    return commands ? each_descriptor(prefix_job, commands) : 0;
}

static int is_master_of(int fd, const struct stat *file, const void *terminal)
{
    CLEANUP(closep) int peer = isatty(fd) ? ioctl(fd, TIOCGPTPEER, O_PATH | O_CLOEXEC) : -1;
    const struct stat *wanted = terminal;
    struct stat found;

    return peer >= 0 && fstat(peer, &found) == 0 && found.st_dev == wanted->st_dev &&
           found.st_ino == wanted->st_ino && tcgetsid(fd) < 0;
}

static int is_new_terminal(int fd, const struct stat *file, const void *account)
{
    bool owned = S_ISCHR(file->st_mode) && file->st_uid == *(const uid_t *)account;

    return owned && fd > STDERR_FILENO && each_descriptor(is_master_of, file) > 0 ? fd : 0;
}

int descriptors_find_new_terminal(uid_t account)
{
    int fd = each_descriptor(is_new_terminal, &account);

    return fd > 0 ? fd : -1;
}

#include "shell/descriptors.h"

#include "agent/lib/process.h"
#include "shell/shell.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

static void replace_with_null(int fd, int flags)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (null < 0 || (null != fd && (dup3(null, fd, flags) < 0 || close(null) < 0)))
        outcome_refuse("cannot open /dev/null: %m");
}

void descriptors_hold_standard(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            replace_with_null(fd, O_CLOEXEC);
}

/* Whether its path leads to the same file on the same mount, so that it opens nothing new. */
static bool is_in_view(int fd, const struct statx *file)
{
    char link[32], path[PATH_MAX] = "";
    struct statx found;

    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof(path) - 1) > 0 &&
           statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_MNT_ID, &found) == 0 &&
           found.stx_mnt_id == file->stx_mnt_id && found.stx_ino == file->stx_ino;
}

/* An owner can change the mode first. A file with no name left, a here-document, is nobody's. */
static bool could_be_written(int fd, const struct statx *file)
{
    struct statvfs mount;
    char link[32];

    if (file->stx_nlink == 0 || (fstatvfs(fd, &mount) == 0 && (mount.f_flag & ST_RDONLY)))
        return false;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return file->stx_uid == getuid() || access(link, W_OK) == 0;
}

/* The feeder keeps its own offset, so a command that reads nothing takes nothing from a caller. */
static void replace_with_pipe(int fd)
{
    off_t offset = lseek(fd, 0, SEEK_CUR);
    int ends[2];
    pid_t feeder;

    if (pipe2(ends, O_CLOEXEC) < 0 || (feeder = fork()) < 0)
        outcome_refuse("cannot relay descriptor %d: %m", fd);
    if (feeder == 0) {
        process_close_others(0, (int[]){fd, ends[1]}, 2);
        while (sendfile(ends[1], fd, &offset, INT_MAX) > 0)
            ;
        _exit(EXIT_SUCCESS);
    }
    if (dup2(ends[0], fd) < 0)
        outcome_refuse("cannot relay descriptor %d: %m", fd);
    close(ends[0]);
    close(ends[1]);
}

/* Whether the descriptor remains. */
static bool make_safe(int fd, bool inside)
{
    int flags = fcntl(fd, F_GETFL);
    struct statx file;
    bool opens_paths;

    if (flags < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_MNT_ID, &file) < 0)
        outcome_refuse("cannot examine descriptor %d: %m", fd);
    /* Only the standard descriptors get a terminal of the sandbox's in its place. */
    if (!inside && fd > STDERR_FILENO && isatty(fd)) {
        close(fd);
        return false;
    }
    opens_paths = S_ISDIR(file.stx_mode) || (flags & O_PATH);
    if (!opens_paths && !(S_ISREG(file.stx_mode) && (flags & O_ACCMODE) == O_RDONLY))
        return true;
    if (inside && is_in_view(fd, &file))
        return true;
    if (!opens_paths && could_be_written(fd, &file))
        replace_with_pipe(fd);
    if (opens_paths)
        descriptors_release(&fd, 1);
    if (opens_paths && fd == STDERR_FILENO)
        replace_with_null(fd, 0);
    return !opens_paths || fd <= STDERR_FILENO;
}

/* The shell's own descriptors all close on exec, and inherited ones cannot. */
size_t descriptors_make_safe(bool inside, int *list, size_t size)
{
    CLEANUP(closedirp) DIR *open_fds = opendir("/proc/self/fd");
    const struct dirent *entry;
    size_t count = 0;

    if (!open_fds)
        outcome_refuse("cannot list the open descriptors in /proc: %m");
    while ((entry = readdir(open_fds))) {
        int fd = wire_number(entry->d_name);

        if (fd < 0 || fcntl(fd, F_GETFD) != 0 || !make_safe(fd, inside))
            continue;
        if (count < size)
            list[count] = fd;
        count++;
    }
    return count;
}

void descriptors_release(const int *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] > STDERR_FILENO)
            close(list[i]);
        else if (list[i] != STDERR_FILENO)
            replace_with_null(list[i], 0);
}

#include "agent/lib/audit/logfile.h"

#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>

#define FALLBACK_FILE PADDOCK_LOG_DIR "/audit.jsonl"
#define OVERFLOW_SIZE_MAX ((off_t)64 << 20)

static int open_log(const char *path)
{
    mkdir(PADDOCK_LOG_DIR, 0750);
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640);
}

/* Each file has a lock of its own, so that taking back half a line takes nothing else. */
static int lock_log(const char *path, struct stat *file)
{
    CLEANUP(closep) int fd = open_log(path);

    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 || fstat(fd, file) < 0)
        return -errno;
    return take_fd(&fd);
}

static int append(int fd, off_t end, struct logfile_line line)
{
    const struct iovec parts[] = {{(char *)line.head, strlen(line.head)},
                                  {(char *)line.mark, strlen(line.mark)},
                                  {(char *)line.body, strlen(line.body)}};
    ssize_t written = writev(fd, parts, COUNT(parts));

    if (written < 0)
        return -errno;
    if ((size_t)written < parts[0].iov_len + parts[1].iov_len + parts[2].iov_len)
        return ftruncate(fd, end) < 0 ? -errno : -ENOSPC;
    return 0;
}

int logfile_append(struct logfile_line line)
{
    struct stat file = {0};
    CLEANUP(closep) int fd = lock_log(FALLBACK_FILE, &file);

    return fd < 0 ? fd : append(fd, file.st_size, line);
}

int logfile_append_overflow(const char *account, struct logfile_line line)
{
    CLEANUP(freep) char *path = text_format(PADDOCK_LOG_DIR "/overflow-%s.jsonl", account);
    CLEANUP(freep) char *older = path ? text_format("%s.1", path) : NULL;

    while (older) {
        struct stat file = {0}, named;
        CLEANUP(closep) int fd = lock_log(path, &file);

        if (fd < 0)
            return fd;
        if (file.st_size < OVERFLOW_SIZE_MAX)
            return append(fd, file.st_size, line);
        /* Another writer may have moved it while this one waited for the lock. */
        if (stat(path, &named) == 0 && named.st_ino == file.st_ino && rename(path, older) < 0)
            return -errno;
    }
    return -ENOMEM;
}

int logfile_check(void)
{
    CLEANUP(closep) int fd = open_log(FALLBACK_FILE);
    struct statvfs disk;

    if (fd < 0 || fstatvfs(fd, &disk) < 0)
        return -errno;
    return disk.f_blocks > 0 && disk.f_bfree == 0 ? -ENOSPC : 0;
}

#include "agent/lib/audit/counter.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/paths.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define COUNTER_FILE PADDOCK_STATE_DIR "/sequence"

static int open_counter(void)
{
    int fd = open(COUNTER_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0 && errno == ENOENT) {
        if (mkdir(PADDOCK_RUN_DIR, 0755) == 0)
            chmod(PADDOCK_RUN_DIR, 0755);
        mkdir(PADDOCK_STATE_DIR, 0700);
        fd = open(COUNTER_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    }
    return fd;
}

int counter_lock(struct counter *counter)
{
    CLEANUP(closep) int fd = open_counter();

    *counter = (struct counter){0};
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 ||
        pread(fd, counter, sizeof(*counter), 0) < 0)
        return -errno;
    return take_fd(&fd);
}

int counter_store(int fd, const struct counter *counter)
{
    return pwrite(fd, counter, sizeof(*counter), 0) < 0 ? -errno : 0;
}

int counter_peek(struct counter *counter)
{
    CLEANUP(closep) int fd = open(COUNTER_FILE, O_RDONLY | O_CLOEXEC);

    *counter = (struct counter){0};
    return fd < 0 || read(fd, counter, sizeof(*counter)) < 0 ? -errno : 0;
}

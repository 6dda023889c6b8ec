#include "agent/lib/audit/spool.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <sys/uio.h>

#define SPOOL_SIZE_MAX ((uint64_t)16 << 20)
#define SPOOL_AGE_MAX (10 * SECOND)

/* It writes at the size in the counter, and so over what a writer that was killed has left. */
int spool_append(struct counter *counter, const char *head, const char *body)
{
    const struct iovec parts[] = {{(char *)head, strlen(head)}, {(char *)body, strlen(body)}};
    size_t size = parts[0].iov_len + parts[1].iov_len;
    CLEANUP(closep) int fd = open(SPOOL_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        return -errno;
    if (lseek(fd, 0, SEEK_END) == 0)
        counter->spool_size = 0;
    if (counter->spool_size + size > SPOOL_SIZE_MAX ||
        pwritev(fd, parts, COUNT(parts), (off_t)counter->spool_size) != (ssize_t)size)
        return -ENOSPC;
    if (counter->spool_size == 0)
        counter->spool_since = clock_now(CLOCK_MONOTONIC);
    counter->spool_size += size;
    return 0;
}

bool spool_is_tended(const struct counter *counter)
{
    return !counter->rescue_failed &&
           (counter->spool_size == 0 ||
            clock_now(CLOCK_MONOTONIC) < counter->spool_since + SPOOL_AGE_MAX);
}

int spool_take(void)
{
    CLEANUP(closep) int lock = -1;
    struct counter counter;

    if (access(SPOOL_TAKEN_FILE, F_OK) == 0)
        return 0;
    if ((lock = counter_lock(&counter)) < 0)
        return lock;
    if (truncate(SPOOL_FILE, (off_t)counter.spool_size) < 0 ||
        rename(SPOOL_FILE, SPOOL_TAKEN_FILE) < 0)
        return -errno;
    counter.spool_size = 0;
    return counter_store(lock, &counter);
}

bool spool_is_pending(void)
{
    return access(SPOOL_FILE, F_OK) == 0 || access(SPOOL_TAKEN_FILE, F_OK) == 0;
}

#include "agent/lib/stamp.h"

#include "agent/lib/text.h"

#include <stdint.h>
#include <time.h>

/* File times come from a clock that ticks every few milliseconds, or on old formats seconds. */
#define FINE_TICK 0.02
#define COARSE_TICK 2.0

struct file_stamp file_stamp(const char *path)
{
    struct file_stamp stamp = {0};
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    if (stat(path, &stamp.status) < 0)
        return (struct file_stamp){.error = errno};

    const struct timespec *changed = &stamp.status.st_ctim;
    double tick = changed->tv_nsec ? FINE_TICK : COARSE_TICK;
    double age =
        (double)(now.tv_sec - changed->tv_sec) + (double)(now.tv_nsec - changed->tv_nsec) / 1e9;

    stamp.recent = age < tick && age > -COARSE_TICK;
    return stamp;
}

char *stamp_text(const struct file_stamp *stamp, const char *path)
{
    const struct stat *status = &stamp->status;

    return text_format("%d %d %jx %jx %jx %jx.%lx %s", stamp->recent, stamp->error,
                       (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
                       (uintmax_t)status->st_size, (uintmax_t)status->st_ctim.tv_sec,
                       status->st_ctim.tv_nsec, path);
}

static bool holds(const char *text)
{
    const char *path = strchrnul(text, '/');
    const struct file_stamp stamp = file_stamp(path);
    CLEANUP(freep) char *now = stamp_text(&stamp, path);

    return !stamp.recent && streq(text, now);
}

bool stamp_texts_hold(const struct list *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        if (!holds(texts->items[i]))
            return false;
    return true;
}

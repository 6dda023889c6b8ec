#include "agent/log/entry.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/rate.h"

#include <fcntl.h>
#include <sys/param.h>

struct log_entry *entry_load(const char *path)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    CLEANUP(freep) struct log_entry *entry = allocate(1, sizeof(*entry));
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (fd < 0 || read(fd, &entry->head, sizeof(entry->head)) != sizeof(entry->head))
        return NULL;
    entry->path = copy_text(path);
    entry->head.frame.stamp = MIN(entry->head.frame.stamp, now);
    entry->sent_at = entry->head.link.number ? now : 0;
    return take_ptr(&entry);
}

static uint64_t place(const struct log_entry *entry)
{
    return entry->head.link.number ? entry->head.link.number : entry->head.frame.stamp;
}

void entry_insert(struct entries *list, struct log_entry *entry)
{
    struct log_entry *before = TAILQ_LAST(list, entries);

    while (before && place(before) > place(entry))
        before = TAILQ_PREV(before, entries, links);
    if (before)
        TAILQ_INSERT_AFTER(list, before, entry, links);
    else
        TAILQ_INSERT_HEAD(list, entry, links);
}

int entry_read(const struct log_entry *entry, struct record *record)
{
    CLEANUP(closep) int fd = open(entry->path, O_RDONLY | O_CLOEXEC);
    CLEANUP(freep) char *texts = allocate(1, (size_t)entry->head.frame.size + 1);

    if (fd < 0 || pread(fd, texts, entry->head.frame.size, sizeof(entry->head)) < 0)
        return -errno;
    record_read(record, &entry->head, texts);
    return 0;
}

void entry_drop(struct entries *list, struct log_entry *entry)
{
    TAILQ_REMOVE(list, entry, links);
    unlink(entry->path);
    free(entry->path);
    free(entry);
}

#include "agent/log/ledger.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/rate.h"
#include "agent/log/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <sys/file.h>
#include <systemd/sd-id128.h>

#define JOURNAL_PATIENCE (5 * SECOND / 2)
#define LOOK_INTERVAL SECOND /* so that one look at the journal serves many records */
#define HELD_MAX ((size_t)32 << 20)

struct entries ledger = TAILQ_HEAD_INITIALIZER(ledger);

static char boot[SD_ID128_STRING_MAX];
static size_t held;        /* the memory that the ledger's files take, at most */
static uint64_t looked_at; /* or when the ledger last ceased to be empty */
static bool failing;       /* a record has found no sink, so no other gets a number */

/*
 * Gives a descriptor that holds a lock. After an upgrade, the earlier release's brokers still
 * record the ends of their commands under that lock, and must not take the same numbers.
 */
static int open_counter(struct queue_counter *counter)
{
    CLEANUP(closep) int fd = open(QUEUE_COUNTER, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    *counter = (struct queue_counter){0};
    if (fd < 0 || flock(fd, LOCK_EX) < 0 || pread(fd, counter, sizeof(*counter), 0) < 0 ||
        (counter->last == 0 && pwrite(fd, counter, sizeof(*counter), 0) < 0))
        return -errno;
    return take_fd(&fd);
}

static void advance_counter(int fd, const struct queue_head *head)
{
    struct queue_counter counter = {.last = head->link.number, .chained = head->link.number};

    memcpy(counter.chain, head->chain, CHAIN_SIZE);
    if (pwrite(fd, &counter, sizeof(counter), 0) != sizeof(counter))
        _exit(EXIT_FAILURE); /* a successor recovers it */
    /* The counter goes with /run, so this joins one boot's chain to the next. */
    if (head->frame.event == AUDIT_DAEMON_STOP && head->events == QUEUE_ALL_EVENTS) {
        CLEANUP(fclosep) FILE *file = fopen(PADDOCK_LAST_LINK, "we");

        if (file)
            fprintf(file, "%s %" PRIu64 " %s", boot, counter.last, counter.chain);
    }
}

void ledger_recover(void)
{
    struct queue_counter counter;
    CLEANUP(closep) int fd = open_counter(&counter);
    const struct log_entry *entry;
    sd_id128_t id;

    if (sd_id128_get_boot(&id) >= 0)
        sd_id128_to_string(id, boot);
    unlink(QUEUE_FAILING);
    TAILQ_FOREACH (entry, &ledger, links)
        if (streq(entry->head.boot, boot) && entry->head.link.number > counter.last)
            advance_counter(fd, &entry->head);
}

/* A line is written whole or not at all. Half a line is what a killed predecessor has left. */
static int append(struct record *record, const struct log_entry *entry)
{
    CLEANUP(closep) int fd = queue_open_fallback();
    CLEANUP(freep) char *line = NULL;
    char host[HOST_NAME_MAX + 1] = "", last;
    off_t size, end;

    if (fd < 0 || flock(fd, LOCK_EX) < 0 || (end = size = lseek(fd, 0, SEEK_END)) < 0)
        return -errno;
    while (end > 0 && pread(fd, &last, 1, end - 1) == 1 && last != '\n')
        end--;
    gethostname(host, sizeof(host));
    record_add_number(record, "__REALTIME_TIMESTAMP", entry->head.link.time);
    record_add(record, "_BOOT_ID", entry->head.boot);
    record_add(record, "_HOSTNAME", host);
    if (entry->sent_at)
        record_add(record, "PADDOCK_COPY", "yes");
    line = record_as_line(record);
    if ((end == size || ftruncate(fd, end) == 0) &&
        write(fd, line, strlen(line)) == (ssize_t)strlen(line))
        return 0;
    return ftruncate(fd, end) < 0 ? -errno : -ENOSPC;
}

/* Only the newest record can be one that journald never got, so sending it keeps the order. */
static bool deliver(struct log_entry *entry, struct record *record)
{
    record_add_place(record, &entry->head);
    if (!entry->sent_at && journal_send(record) == 0)
        entry->sent_at = clock_now(CLOCK_MONOTONIC);
    else if (append(record, entry) == 0)
        entry_drop(&ledger, entry);
    else
        return false;
    return true;
}

static void set_failing(bool now_failing)
{
    if (now_failing && !failing)
        close(open(QUEUE_FAILING, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (failing && !now_failing)
        unlink(QUEUE_FAILING);
    failing = now_failing;
}

/* The write to the record's own file is what gives it its number. */
static int give_number(struct log_entry *entry, struct record record, struct queue_counter *counter)
{
    CLEANUP(closep) int fd = open(entry->path, O_WRONLY | O_CLOEXEC);
    struct queue_head head = entry->head;

    head.link = (struct chain_link){counter->last + 1, clock_now(CLOCK_REALTIME), counter->chained};
    chain_digest_fields(record.fields, record.count, head.link.content);
    chain_extend(counter->chain, &head.link, head.chain);
    memcpy(head.boot, boot, sizeof(boot));
    if (fd < 0 || pwrite(fd, &head, sizeof(head), 0) != sizeof(head))
        return -EIO;
    entry->head = head;
    return 0;
}

ssize_t ledger_add(struct entries *waiting, struct log_entry *entry)
{
    CLEANUP(record_done) struct record record = {0};
    struct queue_counter counter;
    CLEANUP(closep) int fd = failing ? -ENOSPC : open_counter(&counter);
    int result = fd;

    entry->head.delay = clock_now(CLOCK_MONOTONIC) - entry->head.frame.stamp;
    /* A file that came while the folder was being read is on the list twice. */
    if ((entry->head.frame.event == AUDIT_EVENT_COUNT && entry->head.events == QUEUE_ALL_EVENTS) ||
        (fd >= 0 && (result = entry_read(entry, &record)) == -ENOENT)) {
        entry_drop(waiting, entry);
        return 0;
    }
    if (result < 0 || (result = give_number(entry, record, &counter)) < 0)
        return result;
    advance_counter(fd, &entry->head);
    if (TAILQ_EMPTY(&ledger))
        looked_at = clock_now(CLOCK_MONOTONIC);
    TAILQ_REMOVE(waiting, entry, links);
    TAILQ_INSERT_TAIL(&ledger, entry, links);
    held += QUEUE_FILE_COST + entry->head.frame.size;
    if (queue_rename(entry->path, QUEUE_NUMBERED) < 0)
        _exit(EXIT_FAILURE);
    set_failing(!deliver(entry, &record));
    return (ssize_t)record.size;
}

/* Copies what the journal should have by now, and the oldest of the rest if they are too many. */
static bool copy_overdue(uint64_t now)
{
    struct log_entry *entry, *following;

    held = 0;
    TAILQ_FOREACH (entry, &ledger, links)
        held += QUEUE_FILE_COST + entry->head.frame.size;
    for (entry = TAILQ_FIRST(&ledger); entry; entry = following) {
        CLEANUP(record_done) struct record record = {0};
        size_t size = QUEUE_FILE_COST + entry->head.frame.size;
        int result;

        following = TAILQ_NEXT(entry, links);
        if (entry->sent_at && now < entry->sent_at + JOURNAL_PATIENCE && held <= HELD_MAX / 2)
            continue;
        if ((result = entry_read(entry, &record)) == -ENOENT)
            entry_drop(&ledger, entry);
        else if (result < 0 || !deliver(entry, &record))
            return false;
        held -= size;
    }
    return true;
}

uint64_t ledger_settle(bool in_haste)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint64_t interval = in_haste && !failing ? LOOK_INTERVAL / 10 : LOOK_INTERVAL;

    if (!TAILQ_EMPTY(&ledger) && (failing || held > HELD_MAX || now >= looked_at + interval)) {
        journal_confirm(&ledger);
        set_failing(!copy_overdue(looked_at = now));
        malloc_trim(0); /* the next record may be hours away */
    }
    return TAILQ_EMPTY(&ledger) ? UINT64_MAX : looked_at + interval;
}

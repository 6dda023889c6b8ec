/*
 * paddock-rescue: the daemon's child that looks for each spooled record in the journal, and copies
 * those that are not there to the fallback file; see spool.h. It runs as root with no capability,
 * and reads only a record's number and time.
 */
#include "agent/lib/audit/logfile.h"
#include "agent/lib/audit/record.h"
#include "agent/lib/audit/spool.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#define GATHER_MS 1000 /* so that one look at the journal serves many records */
#define JOURNAL_PATIENCE (3 * SECOND / 2)
#define LOOK_INTERVAL_US 250000

struct entry {
    uint64_t number, time;
    const char *head, *body; /* in the batch's text */
    bool safe;
};

/* The taken spool, in the order of the numbers. */
struct batch {
    char *text;
    struct entry *entries;
    size_t count, n_unsafe;
};

static void batch_done(struct batch *batch)
{
    free(batch->text);
    free(batch->entries);
}

/* Splits the line at the head's last comma, which the mark of a copy brings back. */
static bool parse(char *line, struct entry *entry)
{
    char *at;

    if (!starts_with(line, RECORD_HEAD_START))
        return false;
    entry->number = strtoull(line + strlen(RECORD_HEAD_START), &at, 10);
    if (!starts_with(at, RECORD_HEAD_TIME))
        return false;
    entry->time = strtoull(at + strlen(RECORD_HEAD_TIME), &at, 10);
    if (!starts_with(at, "\","))
        return false;
    at[1] = '\0';
    entry->head = line;
    entry->body = at + 2;
    return true;
}

static int load(struct batch *batch)
{
    struct stat file;
    size_t n_lines = 1;
    ssize_t length;

    if (stat(SPOOL_TAKEN_FILE, &file) < 0)
        return -errno;
    if (!(batch->text = malloc(file.st_size + 1)))
        return -ENOMEM;
    length = process_read(AT_FDCWD, SPOOL_TAKEN_FILE, batch->text, file.st_size + 1);
    if (length != file.st_size)
        return -EIO;
    for (const char *at = batch->text; (at = strchr(at, '\n')); at++)
        n_lines++;
    if (!(batch->entries = calloc(n_lines, sizeof(*batch->entries))))
        return -ENOMEM;
    for (char *rest = batch->text; rest;)
        batch->count += parse(strsep(&rest, "\n"), &batch->entries[batch->count]);
    batch->n_unsafe = batch->count;
    return 0;
}

static int compare(const void *number, const void *entry)
{
    uint64_t a = *(const uint64_t *)number, b = ((const struct entry *)entry)->number;

    return (a > b) - (a < b);
}

static uint64_t read_number(sd_journal *journal)
{
    const void *field;
    char text[40];
    size_t size;

    if (sd_journal_get_data(journal, "PADDOCK_SEQ", &field, &size) < 0 || size >= sizeof(text))
        return 0;
    *(char *)mempcpy(text, field, size) = '\0';
    return strtoull(text + strlen("PADDOCK_SEQ="), NULL, 10);
}

/* Any failure leaves records unfound, and the worst that follows is a needless copy. */
static void look_in_journal(struct batch *batch)
{
    CLEANUP(sd_journal_closep) sd_journal *journal = NULL;
    char boot[64] = "_BOOT_ID=";
    sd_id128_t id;

    if (batch->count == 0 || sd_id128_get_boot(&id) < 0)
        return;
    sd_id128_to_string(id, boot + strlen(boot));
    if (sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM) < 0 ||
        sd_journal_add_match(journal, boot, 0) < 0 ||
        sd_journal_add_match(journal, "_UID=0", 0) < 0 ||
        sd_journal_add_match(journal, "SYSLOG_IDENTIFIER=paddock", 0) < 0 ||
        sd_journal_seek_realtime_usec(journal, batch->entries[0].time - SECOND / 10) < 0)
        return;
    while (batch->n_unsafe > 0 && sd_journal_next(journal) > 0) {
        uint64_t number = read_number(journal);
        struct entry *entry =
            bsearch(&number, batch->entries, batch->count, sizeof(*entry), compare);

        if (entry && !entry->safe) {
            entry->safe = true;
            batch->n_unsafe--;
        }
    }
}

static int copy_the_rest(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct entry *entry = &batch->entries[i];
        CLEANUP(freep) char *body = NULL;
        int result;

        if (entry->safe)
            continue;
        if (!(body = text_format("%s\n", entry->body)))
            return -ENOMEM;
        result = logfile_append((struct logfile_line){entry->head, "," RECORD_COPY, body});
        if (result < 0)
            return result;
        entry->safe = true;
        batch->n_unsafe--;
    }
    return 0;
}

static void tell_writers(bool failed)
{
    struct counter counter;
    CLEANUP(closep) int lock = counter_lock(&counter);

    counter.rescue_failed = failed;
    if (lock >= 0)
        counter_store(lock, &counter);
}

/* The signal is never read, so once it has come this does not wait. */
static bool is_told_to_end(int signals, int wait_ms)
{
    return poll(&(struct pollfd){signals, POLLIN}, 1, wait_ms) > 0;
}

/* A batch that cannot be rescued stays where it is, for a successor. */
static int rescue(int signals)
{
    CLEANUP(batch_done) struct batch batch = {0};
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + JOURNAL_PATIENCE;
    int result = spool_take();

    if (result < 0 || (result = load(&batch)) < 0)
        return result == -ENOENT ? 0 : result;
    look_in_journal(&batch);
    while (batch.n_unsafe > 0 && clock_now(CLOCK_MONOTONIC) < deadline) {
        usleep(LOOK_INTERVAL_US);
        look_in_journal(&batch);
    }
    while ((result = copy_the_rest(&batch)) < 0) {
        tell_writers(true);
        if (is_told_to_end(signals, GATHER_MS))
            return result;
        look_in_journal(&batch);
    }
    return unlink(SPOOL_TAKEN_FILE) < 0 ? -errno : 0;
}

/* Without inotify it looks every second. */
static void await_records(int signals, int changes)
{
    struct pollfd sources[] = {{signals, POLLIN}, {changes, POLLIN}};
    char events[4096];

    while (!spool_is_pending() && !sources[0].revents)
        if (poll(sources, COUNT(sources), changes < 0 ? GATHER_MS : -1) > 0 && sources[1].revents &&
            read(changes, events, sizeof(events)) < 0)
            return;
}

int main(void)
{
    int lock = open(SPOOL_FILE ".lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600), signals, changes;
    sigset_t ending;

    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    /* A predecessor may be finishing its last batch. */
    if (lock < 0 || flock(lock, LOCK_EX) < 0 || sigprocmask(SIG_BLOCK, &ending, NULL) < 0 ||
        (signals = signalfd(-1, &ending, SFD_CLOEXEC)) < 0 || process_limit_capabilities(0) < 0) {
        perror("paddock: paddock-rescue, which paddockd starts, cannot run");
        return EXIT_FAILURE;
    }
    changes = inotify_init1(IN_CLOEXEC);
    if (inotify_add_watch(changes, PADDOCK_STATE_DIR, IN_CREATE) < 0)
        closep(&changes);
    for (bool last = false; !last;) {
        tell_writers(rescue(signals) < 0);
        malloc_trim(0); /* a batch can be large, and the next may be hours away */
        await_records(signals, changes);
        last = is_told_to_end(signals, GATHER_MS);
    }
    _exit(rescue(signals) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

#include "agent/cli/log_state.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/audit/queue.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <time.h>

/* A slowed account is within its budget again before each record. */
#define SLOWED_AFTERGLOW_SECONDS 5
#define MARK_PATIENCE (2 * SECOND)
#define LOOK_MS 50

/* Adds the names of that kind, without their first letter. */
static void list_kind(enum queue_kind kind, struct list *names)
{
    for (const char *const *folder = queue_folders; *folder; folder++) {
        CLEANUP(closedirp) DIR *list = opendir(*folder);

        for (const struct dirent *file; list && (file = readdir(list));)
            if (*file->d_name == (char)kind)
                list_add(names, file->d_name + 1);
    }
}

static bool has_kind(enum queue_kind kind)
{
    CLEANUP(list_clear) struct list names = {0};

    list_kind(kind, &names);
    return names.count > 0;
}

int log_state_last_number(uint64_t *last)
{
    CLEANUP(closep) int fd = open(QUEUE_COUNTER, O_RDONLY | O_CLOEXEC);
    struct queue_counter counter = {0};

    if (fd < 0 || read(fd, &counter, sizeof(counter)) < 0)
        return -errno;
    *last = counter.last;
    return 0;
}

/* Queues a mark, which paddock-log removes once the records before it have a number or are slowed.
 */
static char *queue_mark(void)
{
    struct queue_head head = {.events = QUEUE_ALL_EVENTS,
                              .frame = {0, AUDIT_EVENT_COUNT, clock_now(CLOCK_MONOTONIC)}};
    char *path = NULL;

    if ((has_kind(QUEUE_CHANNEL) || has_kind(QUEUE_TAKEN) || has_kind(QUEUE_RECORD)) &&
        (path = queue_add(&head)))
        audit_start_log(SPAWN_NULL); /* our stderr may be read to the end */
    return path;
}

static bool await_removal(const char *mark)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + MARK_PATIENCE;

    while (mark && access(mark, F_OK) == 0) {
        if (clock_now(CLOCK_MONOTONIC) >= deadline)
            return false;
        poll(NULL, 0, 1);
    }
    return true;
}

void log_state_catch_up(void)
{
    CLEANUP(freep) char *mark = queue_mark();

    await_removal(mark);
}

/* This ends under a flood too, since only older records come before the mark. */
bool log_state_await_backlog(void)
{
    CLEANUP(freep) char *mark = queue_mark();
    uint64_t seen = 0, last = 0, deadline;

    if (await_removal(mark))
        return true;
    log_state_last_number(&seen);
    for (; !await_removal(mark); seen = last)
        if (log_state_last_number(&last) < 0 || last == seen)
            return false;
    /* A journald that has held the log up has yet to store the last that were sent. */
    deadline = clock_now(CLOCK_MONOTONIC) + LOG_STATE_CONFIRM_PATIENCE;
    while (log_state_has_unconfirmed() && clock_now(CLOCK_MONOTONIC) < deadline)
        poll(NULL, 0, LOOK_MS);
    return true;
}

bool log_state_has_unconfirmed(void)
{
    return has_kind(QUEUE_NUMBERED);
}

bool log_state_is_failing(void)
{
    return access(QUEUE_FAILING, F_OK) == 0;
}

bool log_state_is_slowed(const char *account)
{
    CLEANUP(freep) char *path = text_format(QUEUE_DIR "/%c%s", QUEUE_SLOWED, account);
    struct stat mark;

    return stat(path, &mark) == 0 && time(NULL) <= mark.st_mtime + SLOWED_AFTERGLOW_SECONDS;
}

void log_state_list_slowed(struct list *accounts)
{
    CLEANUP(list_clear) struct list marked = {0};

    list_kind(QUEUE_SLOWED, &marked);
    for (size_t i = 0; i < marked.count; i++)
        if (log_state_is_slowed(marked.items[i]))
            list_add(accounts, marked.items[i]);
}

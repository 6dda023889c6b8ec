#include "agent/lib/audit/audit.h"

#include "agent/lib/audit/queue.h"
#include "agent/lib/rate.h"
#include "agent/lib/spawn.h"
#include "agent/lib/task_protocol.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define BACKLOG_MAX ((size_t)8 << 20)
#define PATIENCE (2 * SECOND)

/* What these stand for has yet to happen, and does not if it cannot be recorded. */
#define PERMITS \
    (AUDIT_BIT(AUDIT_COMMAND) | AUDIT_BIT(AUDIT_SESSION_OPEN) | AUDIT_BIT(AUDIT_EXEC) | \
     AUDIT_BIT(AUDIT_EGRESS) | AUDIT_BIT(AUDIT_APPROVAL) | AUDIT_BIT(AUDIT_APPLY) | \
     AUDIT_BIT(AUDIT_SETTINGS) | AUDIT_BIT(AUDIT_SETTING_IGNORED))
/* Their writers serve nobody, and can wait. */
#define AWAITED \
    (AUDIT_BIT(AUDIT_ENROLL) | AUDIT_BIT(AUDIT_RELEASE) | AUDIT_BIT(AUDIT_FREEZE) | \
     AUDIT_BIT(AUDIT_THAW) | AUDIT_BIT(AUDIT_EVIDENCE) | AUDIT_BIT(AUDIT_APPLY) | \
     AUDIT_BIT(AUDIT_DAEMON_START) | AUDIT_BIT(AUDIT_DAEMON_STOP))
/* An account cannot cause these from its sandbox, and must not hold them up. */
#define FREE (AWAITED | AUDIT_BIT(AUDIT_STOP) | AUDIT_BIT(AUDIT_STRAY))

int (*audit_send)(const struct queue_frame *frame);

/* One of this process's records, and the size of those that it has written since. */
static char *landmark;
static size_t past_landmark;

/* It must not come to live in a task's mount namespace. The daemon keeps it running. */
void audit_start_log(int errors)
{
    CLEANUP(closep) int lock = open(QUEUE_LOCK, O_RDONLY | O_CLOEXEC);

    if ((lock < 0 || lockf(lock, F_TEST, 0) == 0) && !getenv(TASK_VARIABLE))
        spawn(&(struct spawn){.program = PADDOCK_LIBEXEC_DIR "/paddock-log",
                              SPAWN_ARGV("paddock-log"),
                              SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, errors),
                              .orphan = true});
}

/* paddock-log takes an account's records in order, so all that follow the landmark wait too. */
bool audit_is_behind(void)
{
    return past_landmark > BACKLOG_MAX && access(landmark, F_OK) == 0;
}

/* If the journal cannot be counted on, the fallback file must have room. */
static int check_sinks(size_t size)
{
    static const struct sockaddr_un address = {AF_UNIX, QUEUE_JOURNAL};
    CLEANUP(closep) int journal = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), file = -1;

    if (connect(journal, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
        access(QUEUE_FAILING, F_OK) < 0)
        return 0;
    if ((file = queue_open_fallback()) < 0 ||
        fallocate(file, FALLOC_FL_KEEP_SIZE, lseek(file, 0, SEEK_END), (off_t)size) < 0)
        return errno == EOPNOTSUPP ? 0 : -errno;
    return 0;
}

int audit_check_sinks(void)
{
    return audit_send ? 0 : check_sinks(QUEUE_FILE_COST);
}

static int enqueue(const struct queue_head *head, bool awaited)
{
    CLEANUP(freep) char *path = queue_add(head);

    if (!path)
        return -errno;
    /* Whoever runs the `paddock` command may read its stderr to the end. */
    audit_start_log(awaited && head->frame.event != AUDIT_DAEMON_START ? SPAWN_NULL
                                                                       : STDERR_FILENO);
    while (awaited && access(path, F_OK) == 0 &&
           clock_now(CLOCK_MONOTONIC) < head->frame.stamp + PATIENCE)
        poll(NULL, 0, 1);
    past_landmark += QUEUE_FILE_COST + sizeof(*head) + head->frame.size;
    if (!landmark || (past_landmark > BACKLOG_MAX && !audit_is_behind())) {
        free(landmark);
        landmark = take_ptr(&path);
        past_landmark = 0;
    }
    return 0;
}

/* The record of what has happened waits in the queue, also if it finds no sink now. */
static int send_as_root(struct queue_head *head, const struct audit_field *fields)
{
    uint64_t event = AUDIT_BIT(head->frame.event);
    int sinks = check_sinks(head->frame.size), result;
    bool permits = event & PERMITS;

    for (; fields && fields->name; fields++) {
        if (fields->value && streq(fields->name, "ACCOUNT") && !(event & FREE))
            snprintf(head->account, sizeof(head->account), "%s", fields->value);
        if (fields->value && streq(fields->name, "COUNT") && !streq(fields->value, "1"))
            permits = false; /* it sums up a flood that has passed */
    }
    if (permits && sinks < 0)
        return sinks;
    if (event & (AUDIT_BIT(AUDIT_COMMAND) | AUDIT_BIT(AUDIT_SESSION_OPEN)) && audit_is_behind())
        return -EDQUOT;
    result = enqueue(head, event & AWAITED);
    return result < 0 ? result : sinks;
}

/* Gives their size, and writes them unless `to` is NULL. */
static size_t pack(const struct audit_field *field, char *to)
{
    size_t size = 0;

    for (; field && field->name; field++) {
        if (field->value && to)
            stpcpy(stpcpy(to + size, field->name) + 1, field->value);
        size += field->value ? strlen(field->name) + strlen(field->value) + 2 : 0;
    }
    return size;
}

int audit_record(enum audit_event event, const struct audit_field *fields, const char *format, ...)
{
    CLEANUP(freep) struct queue_head *head = NULL;
    CLEANUP(freep) char *message = NULL;
    const struct audit_field *task = AUDIT_FIELDS({"TASK", getenv(TASK_VARIABLE)});
    va_list arguments;
    size_t size;
    char *end;

    va_start(arguments, format);
    message = text_format_list(format, arguments);
    va_end(arguments);
    size = strlen(message) + 1 + pack(fields, NULL) + pack(task, NULL);

    head = allocate(1, sizeof(*head) + size);
    head->events = QUEUE_ALL_EVENTS;
    head->frame = (struct queue_frame){size, event, clock_now(CLOCK_MONOTONIC)};
    end = stpcpy((char *)(head + 1), message) + 1;
    pack(task, end + pack(fields, end));
    return audit_send ? audit_send(&head->frame) : send_as_root(head, fields);
}

int audit_open_channel(const char *account, uint64_t events)
{
    CLEANUP(freep)
    char *path = text_format(
        QUEUE_DIR "/.%" PRIu64 "-%d.%" PRIx64 ".%s", clock_now(CLOCK_MONOTONIC), getpid(),
        events & (AUDIT_BIT(AUDIT_EVENT_COUNT) - 1), account ? account : QUEUE_ANY_ACCOUNT);
    CLEANUP(closep) int reader = -1, writer = -1;

    if (account && (!*account || strchr(account, '/')))
        return -EINVAL;
    queue_make_folders();
    /* Only a pipe that has a reader can be opened to write. */
    if (mkfifo(path, 0600) < 0 || (reader = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0 ||
        (writer = open(path, O_WRONLY | O_CLOEXEC)) < 0 || queue_rename(path, QUEUE_CHANNEL) < 0)
        return -errno;
    closep(&reader);
    fcntl(writer, F_SETPIPE_SZ, QUEUE_CHANNEL_SIZE);
    audit_start_log(STDERR_FILENO);
    return take_fd(&writer);
}

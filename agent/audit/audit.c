#include "agent/audit/audit.h"

#include "agent/audit/events.h"
#include "agent/base/paths.h"
#include "agent/base/text.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <systemd/sd-id128.h>
#include <systemd/sd-journal.h>
#include <time.h>

#define COUNTER_FILE PADDOCK_STATE_DIR "/sequence"
#define FIELDS_MAX 24
#define JOURNAL_PATIENCE_MS 200

/* Each element is NAME=VALUE. */
struct record {
    struct iovec fields[FIELDS_MAX];
    int count;
    bool incomplete;
};

/* The counter file's content. */
struct counter {
    uint64_t last;
    uint64_t journal_away; /* the last record went to the file, so do not wait for journald */
};

static void record_done(struct record *record)
{
    for (int i = 0; i < record->count; i++)
        free(record->fields[i].iov_base);
}

static void add(struct record *record, const char *prefix, const char *name, const char *value)
{
    CLEANUP(freep)
    char *escaped = streq(name, "MESSAGE") ? text_escape(value) : text_escape_lines(value);
    char *field = NULL;

    if (escaped && record->count < FIELDS_MAX)
        field = text_format("%s%s=%s", prefix, name, escaped);
    if (field)
        record->fields[record->count++] = (struct iovec){field, strlen(field)};
    else
        record->incomplete = true;
}

static void add_number(struct record *record, const char *name, uint64_t value)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRIu64, value);
    add(record, "", name, text);
}

/*
 * sd_journal_sendv() reports success when journald's socket is missing, and blocks when nobody
 * reads it. A connected datagram socket polls writable only while the peer's queue has room.
 */
static bool journal_is_listening(int patience_ms)
{
    static const struct sockaddr_un address = {AF_UNIX, "/run/systemd/journal/socket"};
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct pollfd room = {.fd = fd, .events = POLLOUT};

    return fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
           poll(&room, 1, patience_ms) == 1 && room.revents == POLLOUT;
}

/* Adds what journald would have, under the names that `journalctl -o json` uses. */
static char *as_json_line(struct record *record)
{
    json_auto_t *object = json_object();
    CLEANUP(freep) char *text = NULL;
    char name[HOST_NAME_MAX + 1];
    struct timespec now;
    sd_id128_t boot;

    clock_gettime(CLOCK_REALTIME, &now);
    add_number(record, "__REALTIME_TIMESTAMP", now.tv_sec * 1000000ULL + now.tv_nsec / 1000);
    if (sd_id128_get_boot(&boot) >= 0)
        add(record, "", "_BOOT_ID", sd_id128_to_string(boot, name));
    if (gethostname(name, sizeof(name)) == 0)
        add(record, "", "_HOSTNAME", name);
    for (int i = 0; i < record->count; i++) {
        char *field = record->fields[i].iov_base, *value = field;

        strsep(&value, "=");
        if (json_object_set_new(object, field, json_string(value)) < 0)
            return NULL;
    }
    text = json_dumps(object, JSON_COMPACT);
    return text ? text_format("%s\n", text) : NULL;
}

static int open_fallback(void)
{
    mkdir(PADDOCK_LOG_DIR, 0750);
    return open(PADDOCK_LOG_DIR "/audit.jsonl", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640);
}

int audit_check_sinks(void)
{
    CLEANUP(closep) int fd = -1;
    struct statvfs disk;

    if (journal_is_listening(JOURNAL_PATIENCE_MS))
        return 0;
    if ((fd = open_fallback()) < 0 || fstatvfs(fd, &disk) < 0)
        return -errno;
    return disk.f_blocks > 0 && disk.f_bfree == 0 ? -ENOSPC : 0;
}

static int write_fallback(struct record *record)
{
    CLEANUP(freep) char *line = as_json_line(record);
    CLEANUP(closep) int fd = -1;
    ssize_t written;
    off_t end;

    if (!line)
        return -ENOMEM;
    if ((fd = open_fallback()) < 0 || (end = lseek(fd, 0, SEEK_END)) < 0)
        return -errno;
    written = write(fd, line, strlen(line));
    if (written < 0)
        return -errno;
    if ((size_t)written < strlen(line))
        return ftruncate(fd, end) < 0 ? -errno : -ENOSPC;
    return 0;
}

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

/* The lock is held until the record is sent, so records arrive in the order of their numbers. */
static int number_and_send(struct record *record)
{
    CLEANUP(closep) int fd = open_counter();
    struct counter counter = {0};
    int result = 0;

    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 ||
        pread(fd, &counter, sizeof(counter), 0) < 0)
        return -errno;
    add_number(record, "PADDOCK_SEQ", ++counter.last);
    if (record->incomplete)
        return -ENOMEM;
    counter.journal_away = !journal_is_listening(counter.journal_away ? 0 : JOURNAL_PATIENCE_MS) ||
                           sd_journal_sendv(record->fields, record->count) < 0;
    if (counter.journal_away)
        result = write_fallback(record);
    /* A record that was lost still takes its number, which leaves a gap for the auditor. */
    if (pwrite(fd, &counter, sizeof(counter), 0) < 0)
        return -errno;
    return result;
}

int audit_record(enum audit_event event, const struct audit_field *fields, const char *format, ...)
{
    CLEANUP(record_done) struct record record = {0};
    CLEANUP(freep) char *message = NULL;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    va_end(arguments);
    if (!message)
        return -ENOMEM;

    add(&record, "", "MESSAGE", message);
    add(&record, "", "MESSAGE_ID", audit_events[event].message_id);
    add_number(&record, "PRIORITY", audit_events[event].priority);
    add(&record, "", "SYSLOG_IDENTIFIER", "paddock");
    add(&record, "PADDOCK_", "EVENT", audit_events[event].name);
    for (; fields && fields->name; fields++)
        if (fields->value)
            add(&record, "PADDOCK_", fields->name, fields->value);
    return number_and_send(&record);
}

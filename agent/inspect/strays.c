#include "agent/inspect/strays.h"

#include "agent/inspect/proc.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/designation.h"
#include "agent/lib/paths.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/reader/timestamp.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <systemd/sd-login.h>
#include <time.h>

#define MONITOR_STATUS "Name:\tpaddock-monitor\n"
#define ANCESTORS_MAX 64
#define STAT_FIELDS_BEFORE_START 20 /* counted from the end of the name */

/* In clock ticks since the boot; 0 if the process has ended. */
static unsigned long long start_of(pid_t pid)
{
    CLEANUP(closep) int directory = proc_open(pid, "");
    char text[1024];
    const char *field =
        process_read(directory, "stat", text, sizeof(text)) < 0 ? NULL : strrchr(text, ')');

    for (int i = 0; field && i < STAT_FIELDS_BEFORE_START; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

/* What counts is the outermost one, since others can be nested in it. */
bool strays_is_contained(int directory, uid_t uid)
{
    CLEANUP(closep) int current = openat(directory, "ns/pid", O_RDONLY | O_CLOEXEC);
    CLEANUP(closep) int outermost = -1, users = -1;
    uid_t maker;
    int parent;

    if (current < 0)
        return true;
    while ((parent = ioctl(current, NS_GET_PARENT)) >= 0) {
        closep(&outermost);
        outermost = current;
        current = parent;
    }
    users = outermost < 0 ? -1 : ioctl(outermost, NS_GET_USERNS);
    return users >= 0 && ioctl(users, NS_GET_OWNER_UID, &maker) == 0 && maker != uid;
}

static bool belongs_to_root(pid_t pid, char status[PROC_STATUS_SIZE])
{
    return proc_status(pid, status) == 0 && process_field(status, "Uid", 10, 1) == 0;
}

static bool is_entry_point(const char *program, pid_t parent)
{
    const char *name = basename(program);
    char status[PROC_STATUS_SIZE];

    return designation_is_paddock_shell(program) ||
           ((streq(name, "sshd") || streq(name, "sshd-session")) && parent > 1 &&
            belongs_to_root(parent, status));
}

/* Root's programs take the account's effective uid for a while, so the real one must be its too. */
static void examine(int directory, pid_t pid, uid_t uid, strays_visit_fn *visit, void *data)
{
    CLEANUP(freep) char *program = NULL, *unit = NULL;
    struct stray stray = {directory, pid};
    char status[4096], *deleted;

    if (process_read(directory, "status", status, sizeof(status)) < 0 ||
        process_field(status, "Uid", 10, 0) == 0 ||
        (strstr(status, "\nState:\tZ") && process_field(status, "Threads", 10, 1) == 1) ||
        strays_is_contained(directory, uid))
        return;
    program = proc_link(pid, "exe");
    if (program && (deleted = strstr(program, " (deleted)")))
        *deleted = '\0';
    stray.program = program ? program : "?";
    stray.parent = (pid_t)process_field(status, "PPid", 10, 0);
    stray.start = start_of(pid);
    if (is_entry_point(stray.program, stray.parent))
        return;
    sd_pid_get_unit(pid, &unit);
    stray.unit = unit;
    visit(&stray, data);
}

int strays_find(uid_t uid, strays_visit_fn *visit, void *data)
{
    CLEANUP(closedirp) DIR *list = opendir("/proc");
    const struct dirent *entry;

    if (!list)
        return -errno;
    while ((entry = readdir(list))) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        CLEANUP(closep) int directory = -1;
        struct stat about;

        if (pid <= 0 || fstatat(dirfd(list), entry->d_name, &about, 0) < 0 || about.st_uid != uid)
            continue;
        directory = openat(dirfd(list), entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (directory >= 0 && fstat(directory, &about) == 0 && about.st_uid == uid)
            examine(directory, pid, uid, visit, data);
    }
    return 0;
}

static uint64_t birth_of(pid_t pid)
{
    return timestamp_now() - clock_now(CLOCK_BOOTTIME) +
           start_of(pid) * SECOND / sysconf(_SC_CLK_TCK);
}

/* A record from before a process was born is about an earlier holder of its id. */
static bool is_on_record(const pid_t *line, size_t count, const char *account)
{
    struct reader_query query = {.accounts = (const char *[]){account, NULL},
                                 .events = 1U << AUDIT_COMMAND | 1U << AUDIT_SESSION_OPEN,
                                 .only_unconfined = true,
                                 .since = birth_of(line[count - 1]) - SECOND,
                                 .until = UINT64_MAX};
    CLEANUP(reader_freep) struct reader *reader = NULL;
    CLEANUP(freep) char *error = NULL;

    /* To all but root, an empty journal looks like a closed one. The files may have the record. */
    if (reader_open(&query, &reader, &error) < 0) {
        free(take_ptr(&error));
        query.directory = PADDOCK_LOG_DIR;
        if (reader_open(&query, &reader, &error) < 0)
            return false;
    }
    for (;;) {
        json_auto_t *record = NULL;

        if (reader_next(reader, &record) <= 0)
            return false;
        for (size_t i = 0; i < count; i++)
            if (reader_number(record, "PADDOCK_PID") == (uint64_t)line[i] &&
                reader_time(record) + SECOND >= birth_of(line[i]))
                return true;
    }
}

bool strays_is_excused(const struct stray *stray, const char *account)
{
    pid_t line[ANCESTORS_MAX] = {stray->pid};
    size_t count = 1;

    for (pid_t pid = stray->parent; pid > 1 && count < ANCESTORS_MAX; pid = process_parent(pid)) {
        char status[PROC_STATUS_SIZE];

        if (belongs_to_root(pid, status) && starts_with(status, MONITOR_STATUS))
            return true;
        line[count++] = pid;
    }
    return is_on_record(line, count, account);
}

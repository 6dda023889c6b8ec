/*
 * Whether Paddock itself let a process run outside the sandbox. The records are root's to read, so
 * they are searched file by file, each of which the watcher's holder opens.
 */
#include "agent/inspect/strays.h"

#include "agent/inspect/holder.h"
#include "agent/inspect/proc.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/watch.h"

#include <fnmatch.h>
#include <systemd/sd-journal.h>

#define MONITOR_STATUS "Name:\tpaddock-monitor\n"
#define ANCESTORS_MAX 64

struct search {
    struct reader_query query;
    pid_t pids[ANCESTORS_MAX]; /* the process, and then its ancestors */
    uint64_t births[ANCESTORS_MAX];
    size_t count;
};

static void add_process(struct search *search, pid_t pid)
{
    uint64_t birth = timestamp_now() - clock_now(CLOCK_BOOTTIME) +
                     strays_start_of(pid) * SECOND / sysconf(_SC_CLK_TCK);

    search->pids[search->count] = pid;
    search->births[search->count++] = birth;
}

/* A record from before a process was born is about an earlier holder of its id. */
static bool is_excuse(const json_t *record, const struct search *search)
{
    for (size_t i = 0; i < search->count; i++)
        if (reader_number(record, "PADDOCK_PID") == (uint64_t)search->pids[i] &&
            reader_time(record) + SECOND >= search->births[i])
            return reader_is_wanted(&search->query, record);
    return false;
}

static json_t *read_entry(sd_journal *journal)
{
    json_t *record = json_object();
    const void *data;
    uint64_t time = 0;
    size_t size;

    SD_JOURNAL_FOREACH_DATA(journal, data, size)
    {
        CLEANUP(freep) char *name = must(strndup(data, size));
        char *value = name;

        strsep(&value, "=");
        json_object_set_new(record, name, json_string(value));
    }
    sd_journal_get_realtime_usec(journal, &time);
    json_object_set_new(record, "__REALTIME_TIMESTAMP", json_sprintf("%ju", (uintmax_t)time));
    return record;
}

/* The journal closes the descriptor, once it has opened. */
static bool is_in_journal(int fd, const struct search *search)
{
    CLEANUP(sd_journal_closep) sd_journal *journal = NULL;

    if (sd_journal_open_files_fd(&journal, &fd, 1, 0) < 0) {
        close(fd);
        return false;
    }
    sd_journal_add_match(journal, "PADDOCK_CONFINED=no", 0);
    sd_journal_seek_realtime_usec(journal, search->query.since);
    while (sd_journal_next(journal) > 0) {
        json_auto_t *record = read_entry(journal);

        if (reader_is_trusted(record) && is_excuse(record, search))
            return true;
    }
    return false;
}

static bool is_in_lines(int fd, const struct search *search)
{
    CLEANUP(fclosep) FILE *file = must(fdopen(fd, "r"));
    CLEANUP(freep) char *line = NULL;

    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        json_auto_t *record = strstr(line, "PADDOCK_CONFINED") ? json_loads(line, 0, NULL) : NULL;

        if (record && is_excuse(record, search))
            return true;
    }
    return false;
}

static bool is_in_folder(const char *folder, const char *pattern,
                         bool (*is_in_file)(int fd, const struct search *search),
                         const struct search *search)
{
    int fd = holder_read(folder);
    CLEANUP(closedirp) DIR *files = fd < 0 ? NULL : fdopendir(fd);
    const struct dirent *entry;

    while (files && (entry = readdir(files))) {
        CLEANUP(freep) char *path = path_join(folder, entry->d_name);

        if (fnmatch(pattern, entry->d_name, 0) == 0 && (fd = holder_read(path)) >= 0 &&
            is_in_file(fd, search))
            return true;
    }
    return false;
}

static bool is_on_record(const struct search *search)
{
    static const char *const journals[] = {WATCH_JOURNAL_DIR, WATCH_RUNTIME_JOURNAL_DIR};
    char name[SD_ID128_STRING_MAX];
    sd_id128_t machine;

    for (size_t i = 0; i < COUNT(journals) && sd_id128_get_machine(&machine) >= 0; i++) {
        CLEANUP(freep) char *folder = path_join(journals[i], sd_id128_to_string(machine, name));

        if (is_in_folder(folder, "system*.journal*", is_in_journal, search))
            return true;
    }
    return is_in_folder(PADDOCK_LOG_DIR, "*.jsonl*", is_in_lines, search);
}

bool strays_is_excused(const struct stray *stray, const char *account)
{
    struct search search = {{.accounts = (const char *[]){account, NULL},
                             .events = 1U << AUDIT_COMMAND | 1U << AUDIT_SESSION_OPEN,
                             .only_unconfined = true,
                             .until = UINT64_MAX}};
    char status[PROC_STATUS_SIZE];

    add_process(&search, stray->pid);
    for (pid_t pid = stray->parent; pid > 1 && search.count < ANCESTORS_MAX &&
                                    proc_read(pid, "status", status, sizeof(status)) == 0;
         pid = (pid_t)process_field(status, "PPid", 10, 0)) {
        if (process_field(status, "Uid", 10, 1) == 0 && starts_with(status, MONITOR_STATUS))
            return true;
        add_process(&search, pid);
    }
    search.query.since = search.births[search.count - 1] - SECOND;
    /* One look can miss a file that journald rotates or writes to at that instant. */
    for (int look = 0; look < 2; look++)
        if (is_on_record(&search))
            return true;
    return false;
}

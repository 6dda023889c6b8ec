/* Whether Paddock itself let a process run outside the sandbox. */
#include "agent/inspect/strays.h"

#include "agent/inspect/holder.h"
#include "agent/inspect/proc.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/reader/timestamp.h"

#define MONITOR_STATUS "Name:\tpaddock-monitor\n"
#define ANCESTORS_MAX 64

/* A process, and then its ancestors. */
struct line {
    pid_t pids[ANCESTORS_MAX];
    uint64_t births[ANCESTORS_MAX];
    size_t count;
};

static void add_to_line(struct line *line, pid_t pid)
{
    line->pids[line->count] = pid;
    line->births[line->count++] = timestamp_now() - clock_now(CLOCK_BOOTTIME) +
                                  strays_start_of(pid) * SECOND / sysconf(_SC_CLK_TCK);
}

/* A record from before a process was born is about an earlier holder of its id. */
static bool is_about(const json_t *record, const struct line *line)
{
    for (size_t i = 0; i < line->count; i++)
        if (reader_number(record, "PADDOCK_PID") == (uint64_t)line->pids[i] &&
            reader_time(record) + SECOND >= line->births[i])
            return true;
    return false;
}

static bool is_in_reader(const struct reader_query *query, const struct line *line)
{
    CLEANUP(reader_freep) struct reader *reader = NULL;
    CLEANUP(freep) char *error = NULL;

    if (reader_open(query, &reader, &error) < 0)
        return false;
    for (;;) {
        json_auto_t *record = NULL;

        if (reader_next(reader, &record) <= 0)
            return false;
        if (is_about(record, line))
            return true;
    }
}

static bool is_in_file(const char *name, const struct reader_query *query, const struct line *line)
{
    CLEANUP(freep) char *path = path_join(PADDOCK_LOG_DIR, name), *text = NULL;
    int fd = holder_read(path);
    CLEANUP(fclosep) FILE *file = fd < 0 ? NULL : must(fdopen(fd, "r"));

    for (size_t size = 0; file && getline(&text, &size, file) > 0;) {
        json_auto_t *record = json_loads(text, 0, NULL);

        if (record && reader_is_wanted(query, record) && is_about(record, line))
            return true;
    }
    return false;
}

/* The fallback files are root's, so the watcher's reader passes them over. */
static bool is_in_lent_files(const struct reader_query *query, const struct line *line)
{
    int fd = holder_read(PADDOCK_LOG_DIR);
    CLEANUP(closedirp) DIR *folder = fd < 0 ? NULL : must(fdopendir(fd));
    const struct dirent *entry;

    while (folder && (entry = readdir(folder)))
        if (strstr(entry->d_name, ".jsonl") && is_in_file(entry->d_name, query, line))
            return true;
    return false;
}

bool strays_is_excused(const struct stray *stray, const char *account)
{
    struct reader_query query = {.accounts = (const char *[]){account, NULL},
                                 .events = 1U << AUDIT_COMMAND | 1U << AUDIT_SESSION_OPEN,
                                 .only_unconfined = true,
                                 .until = UINT64_MAX};
    struct line line = {0};
    char status[PROC_STATUS_SIZE];

    add_to_line(&line, stray->pid);
    for (pid_t pid = stray->parent; pid > 1 && line.count < ANCESTORS_MAX &&
                                    proc_read(pid, "status", status, sizeof(status)) == 0;
         pid = (pid_t)process_field(status, "PPid", 10, 0)) {
        if (process_field(status, "Uid", 10, 1) == 0 && starts_with(status, MONITOR_STATUS))
            return true;
        add_to_line(&line, pid);
    }
    query.since = line.births[line.count - 1] - SECOND;
    return is_in_reader(&query, &line) || is_in_lent_files(&query, &line);
}

#include "agent/root/mounts/scan.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/process.h"
#include "agent/lib/rate.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/param.h>
#include <time.h>

#define FULL_LOOK_INTERVAL SECOND
#define FULL_LOOK_SHARE 400
#define NEW_PIDS_TRIED 16 /* one by one; for more, a listing is cheaper */

struct scan_path scan_path(pid_t pid, const char *name)
{
    struct scan_path path;

    snprintf(path.text, sizeof(path.text), "%d/%s", pid, name);
    return path;
}

/* In /proc, the place of a process's entry is a little more than its id, so none is passed over. */
static int scan_above(int parent, const char *folder, int floor, scan_visit_fn *visit, void *data)
{
    CLEANUP(closep) int fd = openat(parent, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closedirp) DIR *list = fd < 0 ? NULL : fdopendir(fd);
    const struct dirent *entry;
    int result = 0;

    if (!list)
        return -errno;
    take_fd(&fd);
    if (floor > 0)
        seekdir(list, floor);
    while (result == 0 && (entry = readdir(list))) {
        int number = (int)strtol(entry->d_name, NULL, 10);

        if (isdigit((unsigned char)*entry->d_name) && number > floor)
            result = visit(number, data);
    }
    return result;
}

int scan_numbers(int parent, const char *folder, scan_visit_fn *visit, void *data)
{
    return scan_above(parent, folder, -1, visit, data);
}

int scan_processes(struct scan *scan, int proc, void (*restart)(void *data), scan_visit_fn *visit,
                   void *data)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC), spent;
    pid_t seen = scan->last_pid;
    bool has_wrapped;
    char load[128];
    int result = (int)process_read(proc, "loadavg", load, sizeof(load));

    if (result < 0)
        return result;
    scan->last_pid = strrchr(load, ' ') ? (pid_t)strtol(strrchr(load, ' '), NULL, 10) : 0;
    has_wrapped = scan->last_pid < seen;
    /* One that was seen just after its fork may have changed since, as systemd's children do. */
    if (now >= scan->marked_at + FULL_LOOK_INTERVAL) {
        seen = MIN(seen, scan->marks[0]);
        scan->marks[0] = scan->marks[1];
        scan->marks[1] = scan->last_pid;
        scan->marked_at = now;
    }
    if (now < scan->due_at && !has_wrapped) {
        if (scan->last_pid - seen > NEW_PIDS_TRIED)
            return scan_above(proc, ".", seen, visit, data);
        for (result = 0; result == 0 && seen < scan->last_pid;)
            result = visit(++seen, data);
        return result;
    }
    if (restart)
        restart(data);
    spent = clock_now(CLOCK_THREAD_CPUTIME_ID);
    result = scan_numbers(proc, ".", visit, data);
    spent = clock_now(CLOCK_THREAD_CPUTIME_ID) - spent;
    scan->due_at = result < 0 ? 0 : now + MAX(FULL_LOOK_INTERVAL, spent * FULL_LOOK_SHARE);
    return result;
}

/* Looks through the host's processes often, and cheaply. `proc` is the host's /proc. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* All zeroes at first. */
struct scan {
    pid_t last_pid;  /* that the kernel had given out at the last look */
    uint64_t due_at; /* the next look at every process */
    pid_t marks[2];  /* last_pid at the last two marks, which are at least a second apart */
    uint64_t marked_at;
};

struct scan_path {
    char text[48];
};

typedef int scan_visit_fn(int number, void *data);

/* An entry of a process's folder, from `proc`. */
struct scan_path scan_path(pid_t pid, const char *name);

/* Visits the entries that are numbers, until a visit gives a negative errno. */
int scan_numbers(int parent, const char *folder, scan_visit_fn *visit, void *data);

/*
 * Visits the processes that have started since the last call, and once a second all that are up to
 * two seconds old. Once a second it also calls `restart`, if there is one, and visits them all;
 * less often if that takes more than a 400th of the time.
 */
int scan_processes(struct scan *scan, int proc, void (*restart)(void *data), scan_visit_fn *visit,
                   void *data);

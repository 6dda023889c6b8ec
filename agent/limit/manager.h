/* What paddock-limit asks of systemd. A call that fails says why on stderr, and ends the process.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum limit {
    LIMIT_MEMORY, /* bytes */
    LIMIT_CPU,    /* percent */
    LIMIT_TASKS,
    LIMIT_COUNT,
};

/* A limit that is not set is negative. */
struct amounts {
    int64_t of[LIMIT_COUNT];
};

/* Until the next boot. */
void manager_set(const char *unit, const struct amounts *amounts);
/* Takes back what manager_set() did for those that are set, so that the unit's own files count
 * again. */
void manager_unset(const char *slice, const struct amounts *amounts);

/* The process moves a moment later. */
void manager_start_scope(const char *scope, const char *slice, pid_t process,
                         const struct amounts *amounts);

/* This one gives a negative errno instead. */
int manager_signal(const char *scope, int number);

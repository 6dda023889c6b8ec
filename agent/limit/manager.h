/* What paddock-limit asks of systemd. A call that fails says why on stderr, and ends the process.
 */
#pragma once

#include <stdbool.h>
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

/* At once, but only until systemd next reads the unit's drop-ins, among which a site's can win. */
void manager_set(const char *unit, const struct amounts *amounts);

/*
 * Puts them into the drop-in that wins, until the next boot, and says whether that has changed.
 * For a limit that it had and is no longer set, the slice's own files count again at once.
 */
bool manager_pin(uid_t uid, const char *slice, const struct amounts *amounts);

/* The process moves a moment later. */
void manager_start_scope(const char *scope, const char *slice, pid_t process,
                         const struct amounts *amounts);

/* This one gives a negative errno instead. */
int manager_signal(const char *scope, int number);

/* The seccomp filter with which one of Paddock's helpers shuts itself in. */
#pragma once

#include <seccomp.h>
#include <stddef.h>

/* By name, because not every architecture has every call. A list ends with an unnamed one. */
struct confine_rule {
    const char *call;
    struct scmp_arg_cmp conditions[2]; /* all must hold; one whose operator is 0 is left out */
};

/*
 * From here on, all threads may make only these calls, and those that every program needs: to use
 * the descriptors that it has, to get memory that is not executable, to read clocks, and to end.
 * Any other gives ENOSYS, on which a library that tried something new falls back.
 */
int confine_self(const struct confine_rule *rules);

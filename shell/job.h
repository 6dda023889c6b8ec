/* Signals to the caller's job, which is this process's group. */
#pragma once

#include <stdbool.h>

/*
 * For a process that has no right to signal the others, a pair of datagram sockets. Root has made
 * the group the owner of `rings`, so each datagram that arrives there sends it a signal.
 */
struct job_bell {
    int rings;
    int pull;
};

/* `bell` is NULL to use the process's own rights. Whether this process got the signal. */
bool job_signal(const struct job_bell *bell, int number);

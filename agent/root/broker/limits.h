/* The account's limits, which paddock-limit has systemd set on the account's slice. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct broker;
struct connection;

/* Starts zeroed. */
struct limits {
    char applied[64];        /* POLICY_LIMITS as this broker last gave them to systemd, or empty */
    uint64_t verified_until; /* a command that starts later has them read back from the kernel */
    ino_t slice; /* whose count of kills was last read; systemd makes it anew for each use */
    uint64_t slice_kills;
    uint64_t n_kills; /* since this broker began */
};

/*
 * Brings the slice up to the policy, and moves the caller into it unless that is NULL. What a
 * process starts is in its control group. *error is one line that the caller frees.
 */
int limits_enforce(struct broker *broker, const struct connection *caller, char **error);

/* Records the kills for memory that are new. Gives how many there have been. */
uint64_t limits_count_kills(struct broker *broker);

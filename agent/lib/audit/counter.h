/*
 * The file through which all writers of a host number their records. Its lock is the sequence
 * lock. Whoever holds that waits for nothing, and writes to no disk.
 */
#pragma once

#include "agent/lib/audit/chain.h"
#include "agent/lib/rate.h"

/*
 * A recorder of an earlier release may still run. It reads and writes the first two members.
 * Times are those of CLOCK_MONOTONIC.
 */
struct counter {
    uint64_t last;
    uint64_t journal_away;    /* journald did not take the last record, so do not wait for it */
    uint64_t impatient_until; /* nor before this time, as a wait has just been in vain */
    uint64_t spool_size;
    uint64_t spool_since;   /* when its first record came */
    uint64_t rescue_failed; /* records that the journal lacks cannot be copied to the file */
    uint64_t chained;       /* the last record that has a digest, or 0 */
    char chain[CHAIN_SIZE]; /* and that digest */
};

/* Gives a descriptor. Closing it ends the lock. */
int counter_lock(struct counter *counter);
int counter_store(int fd, const struct counter *counter);

/* Reads it without the lock. */
int counter_peek(struct counter *counter);

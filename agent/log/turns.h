/*
 * Whose record is next. Accounts take turns, and each has a budget of bytes. One that has spent it
 * waits until it has earned more, so its channels fill up and its programs wait too.
 */
#pragma once

#include "agent/log/entry.h"

#define BUDGET_BURST ((uint64_t)128 << 20)
#define BUDGET_PER_SECOND ((uint64_t)512 << 10)
#define BUDGET_OVERHEAD 512 /* what the journal adds to a record */

struct round {
    uint64_t now;   /* a later record may follow one that has not been seen yet, and must wait */
    bool unlimited; /* budgets do not count */

    bool has_taken;
    uint64_t next;           /* when another round has work to do, or UINT64_MAX */
    uint64_t daemon_started; /* the stamp of a `daemon-start` record that was taken */
};

/* Gives the ledger the oldest record of each account, and root's own in their places between. */
void turns_take(struct entries *waiting, struct round *round);

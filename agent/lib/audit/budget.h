/*
 * How much of the journal an account may use, so that it cannot push out the history of others.
 * There are two token buckets: one for records as such, and one for the bytes of long ones.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define BUDGET_RECORD_BYTES_PER_HOUR ((uint64_t)128 << 20)
#define BUDGET_LONG_BYTES_PER_HOUR ((uint64_t)16 << 20)
#define BUDGET_SHORT_RECORD 4096 /* the bytes past these are a long record's */
#define BUDGET_OVERHEAD 512      /* what the journal adds to a record */
#define BUDGET_CUT_FIELD 1024

/* What the journal gets of a record. */
enum budget_verdict {
    BUDGET_WHOLE,
    BUDGET_CUT,
    BUDGET_NOTHING,
};

/* Starts zeroed. For each bucket, the time in microseconds at which it is full again. */
struct budget {
    uint64_t records, long_bytes;
};

enum budget_verdict budget_spend(struct budget *budget, size_t size, uint64_t now);

/* The same, on the budget that all of an account's writers share. The name has no slash. */
enum budget_verdict budget_charge(const char *account, size_t size);

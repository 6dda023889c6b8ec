/*
 * Finds the sequence numbers that are missing, for each boot. Records may come in any
 * order. Memory grows with the number of gaps, not of records.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* `state` starts as an empty object, and is the caller's. False if the record's number has been
 * seen. */
bool gaps_add(json_t *state, const json_t *record);

/* Says that a boot has written records up to `last`. True if that one has been seen. */
bool gaps_expect(json_t *state, const char *host, const char *boot, uint64_t last);

/* Whether a boot's numbers so far run from 1 without a gap. */
bool gaps_is_whole(const json_t *state, const char *boot);

/*
 * A new object: `missing`, a count, and `boots`, an array of {host, boot, records, first, last,
 * gaps: [{first, last}], before, begins}. What precedes the first record of a host's earliest boot
 * is no gap, because the journal drops its oldest files; `before` counts it. `begins` is the time
 * of a boot's first record, in microseconds, or null.
 */
json_t *gaps_report(json_t *state);

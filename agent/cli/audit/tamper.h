/* Checks the chain of digests, in memory that grows only with the number of gaps. */
#pragma once

#include "agent/lib/list.h"

#include <jansson.h>

/* `state` starts as an empty object, and is the caller's. */

/* These are to be among the records' digests. */
void tamper_expect(json_t *state, const struct list *digests);

/* `is_new` says that no record so far had its number. */
void tamper_add(json_t *state, const json_t *record, bool is_new);

/*
 * Adds to a report of gaps: `changes`, an array of {host, boot, number, change}, where the change
 * is "altered", "inserted", "moved" or, for the end of a boot, "missing"; `unchained`, a count;
 * `digests_missing`; and each boot's `digest`.
 */
void tamper_report(json_t *state, json_t *report);

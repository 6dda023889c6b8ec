/* Counts what the accounts' budgets kept from the journal. */
#pragma once

#include <jansson.h>

/* `state` starts as an empty object, and is the caller's. */
void overflow_add(json_t *state, const json_t *record);

/*
 * A new array of {host, account, records, bytes, lost_bytes}. The lost bytes are those that no
 * overflow file had.
 */
json_t *overflow_report(json_t *state);

/* Sums records up for each host and account, and finds the hosts whose policy has drifted. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The counts of each account, in the order in which to show them. Ends with an unnamed one. */
struct summary_count {
    const char *name;
    const char *events;        /* with a space between them */
    const char *field, *value; /* if not NULL, only records with this value count */
};

extern const struct summary_count summary_counts[];

/* `state` starts as an empty object, and is the caller's. */
void summary_add(json_t *state, const json_t *record);

/*
 * A new object: `hosts`, an array of {host, policy, drift, accounts: [{account, settings, and the
 * counts}]}, and `drift`, the names of the hosts that have it. `policy` and `settings` are the
 * latest digests. A host has drifted unless its policy is valid and more common than any other.
 */
json_t *summary_report(json_t *state);

bool summary_applies(const struct summary_count *count, const json_t *record);
/* In a flood, one record stands for many. */
json_int_t summary_weight(const json_t *record);

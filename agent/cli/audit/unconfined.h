/*
 * Picks out what ran outside a sandbox, what lowered the boundary, and the times when nobody was
 * watching. Those become records of their own: the event `unwatched`, with PADDOCK_FROM, and with
 * PADDOCK_UNTIL if the period has ended.
 */
#pragma once

#include "agent/lib/audit/audit.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The events that unconfined_add() needs to see. */
#define UNCONFINED_EVENTS \
    (1U << AUDIT_SETTINGS | 1U << AUDIT_SESSION_OPEN | 1U << AUDIT_COMMAND | 1U << AUDIT_STRAY | \
     1U << AUDIT_RELEASE | 1U << AUDIT_DAEMON_START | 1U << AUDIT_DAEMON_STOP | \
     1U << AUDIT_HEARTBEAT)

bool unconfined_is_finding(const json_t *record);

/* `state` starts as an empty object. Both append to the array `found`; all three are the caller's.
 */
void unconfined_add(json_t *state, json_t *record, json_t *found);

/* Adds the periods that were still open at `end`. */
void unconfined_finish(json_t *state, uint64_t end, json_t *found);

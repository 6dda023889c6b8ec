/*
 * journald drops records without a word: past its rate limit, below its storage level, or on a full
 * disk. So each record that it is sent also waits in the spool, as a line of the fallback file,
 * until paddock-rescue has found it in the journal or copied it to that file.
 */
#pragma once

#include "agent/lib/audit/counter.h"
#include "agent/lib/paths.h"

#include <stdbool.h>

#define SPOOL_FILE PADDOCK_STATE_DIR "/spool"
#define SPOOL_TAKEN_FILE SPOOL_FILE ".taken"

/* The caller holds the sequence lock, and stores the counter afterwards. */
int spool_append(struct counter *counter, const char *head, const char *body);

/* False if a record that is put there might never be rescued. */
bool spool_is_tended(const struct counter *counter);

/* Makes the spool SPOOL_TAKEN_FILE, unless that is still there. -ENOENT if there is neither. */
int spool_take(void);

/* Whether any record has yet to be found or copied. */
bool spool_is_pending(void);

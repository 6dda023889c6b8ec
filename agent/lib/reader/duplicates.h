/*
 * A line marked PADDOCK_COPY may be in the journal too, or in the files twice. This tells which
 * record of such a pair comes second. Its memory is fixed, so it recalls only recent numbers.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct duplicates;

/* The caller frees it. */
struct duplicates *duplicates_new(void);

/* Notes the record, and says whether its duplicate came before. */
bool duplicates_seen(struct duplicates *duplicates, const json_t *record);

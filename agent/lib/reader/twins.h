/*
 * A line marked PADDOCK_COPY may be in the journal too, or in the files twice. This tells which
 * record of such a pair comes second. Its memory is fixed, so it recalls only recent numbers.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct twins;

/* NULL if memory ran out, which twins_free() accepts. */
struct twins *twins_new(void);
void twins_free(struct twins *twins);

/* Notes the record, and says whether its twin came before. */
bool twins_is_second(struct twins *twins, const json_t *record);

/*
 * A record can be in the journal and in a file, and the two can turn up in different calls. This
 * remembers each boot's numbers, to tell the second of such a pair. In doubt a record is new.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Notes the record, and says whether it came before. `state` starts as an empty object. */
bool shipped_before(json_t *state, const json_t *record);

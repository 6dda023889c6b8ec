/*
 * A line marked PADDOCK_COPY may be in the journal too, or in the files twice. This tells which
 * record of such a pair comes second. Its memory is fixed, so it recalls only recent numbers.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define TWINS_WINDOW 32768

struct twins_entry {
    uint64_t number, digest;
};

/* Starts zeroed. Copies have their own table: journald may store a twin long afterwards. */
struct twins {
    struct twins_entry copies[TWINS_WINDOW], others[TWINS_WINDOW];
};

/* Notes the record, and says whether its twin came before. */
bool twins_is_second(struct twins *twins, const json_t *record);

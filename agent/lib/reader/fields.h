/* The fields of a record that has been read. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* "" for a field that is missing. */
const char *reader_text(const json_t *record, const char *field);
uint64_t reader_number(const json_t *record, const char *field);

static inline uint64_t reader_time(const json_t *record)
{
    return reader_number(record, "__REALTIME_TIMESTAMP");
}

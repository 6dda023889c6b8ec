/* Times as people write and read them. All are microseconds since 1970. */
#pragma once

#include "agent/lib/rate.h"

#define TIMESTAMP_TEXT_SIZE 32
#define TIMESTAMP_EXAMPLES \
    "\"2026-03-17\", \"2026-03-17 14:30\", \"yesterday\", \"2h ago\" or \"@1773757800\""

static inline uint64_t timestamp_now(void)
{
    return clock_now(CLOCK_REALTIME);
}

/* A time with no zone is local. Gives -EINVAL for anything else than the forms in paddock(1). */
int timestamp_parse(const char *text, uint64_t now, uint64_t *usec);

/* ISO 8601 in local time, with the offset. Gives `text`. */
const char *timestamp_format(uint64_t usec, char text[TIMESTAMP_TEXT_SIZE]);

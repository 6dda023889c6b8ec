#include "agent/lib/reader/fields.h"

#include "agent/lib/member.h"

#include <stdlib.h>

const char *reader_text(const json_t *record, const char *field)
{
    const char *text = member_text(record, field);

    return text ? text : "";
}

uint64_t reader_number(const json_t *record, const char *field)
{
    return strtoull(reader_text(record, field), NULL, 10);
}

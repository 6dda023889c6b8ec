/* HTTP fields in a buffer: a name, then its value, each ending with a zero. */
#pragma once

#include "agent/proxy/parse/buffer.h"

/* Of a message's head, and of its trailers. */
#define FIELDS_SIZE_MAX ((size_t)64 << 10)

struct field {
    const char *name, *value;
};

void fields_add(struct buffer *fields, const char *name, const char *value);

/* Moves a zeroed field to the first, and any other to the next. */
bool fields_next(const struct buffer *fields, struct field *field);

/* The field's value; NULL if there is none or more than one. */
const char *fields_find(const struct buffer *fields, const char *name);

/* Whether the field has this name, in any letter case. */
bool field_is(const struct field *field, const char *name);

/* Moves `list` to the next member of a value with commas, and gives its length; 0 at the end. */
size_t field_next_member(const char **list);

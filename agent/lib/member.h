/* The members of JSON objects. */
#pragma once

#include <jansson.h>

/* The text of an object's member, which stays the object's, or NULL if it has no such text. */
static inline const char *member_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* A new string that is safe to print, or NULL for NULL. */
json_t *member_escaped(const char *text);

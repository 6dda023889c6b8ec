#include "agent/proxy/parse/fields.h"

#define SEPARATORS ", \t"

void fields_add(struct buffer *fields, const char *name, const char *value)
{
    buffer_add(fields, name, strlen(name) + 1);
    buffer_add(fields, value, strlen(value) + 1);
}

bool fields_next(const struct buffer *fields, struct field *field)
{
    const char *name = field->value ? field->value + strlen(field->value) + 1 : buffer_data(fields);

    if (!name || name >= buffer_data(fields) + buffer_length(fields))
        return false;
    *field = (struct field){name, name + strlen(name) + 1};
    return true;
}

const char *fields_find(const struct buffer *fields, const char *name)
{
    const char *value = NULL;

    for (struct field field = {0}; fields_next(fields, &field);) {
        if (!field_is(&field, name))
            continue;
        if (value)
            return NULL;
        value = field.value;
    }
    return value;
}

bool field_is(const struct field *field, const char *name)
{
    return strcasecmp(field->name, name) == 0;
}

size_t field_next_member(const char **list)
{
    *list += strspn(*list, SEPARATORS);
    return strcspn(*list, SEPARATORS);
}

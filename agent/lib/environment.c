#include "agent/lib/environment.h"

/* `name` ends at its "=", if it has one. */
const char *environment_value(const char *entry, const char *name)
{
    size_t length = strcspn(name, "=");

    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *environment_get(const char *const *environment, const char *name)
{
    for (; *environment; environment++)
        if (environment_value(*environment, name))
            return environment_value(*environment, name);
    return NULL;
}

void environment_set(struct wire_message *rules, const char *name, const char *value)
{
    wire_add_format(rules, WIRE_VARIABLE, "%s=%s", name, value);
}

static bool is_named(const struct wire_message *rules, enum wire_tag tag, const char *entry)
{
    WIRE_EACH (name, rules, tag)
        if (environment_value(entry, name))
            return true;
    return false;
}

bool environment_removes(const struct wire_message *rules, const char *entry)
{
    return is_named(rules, WIRE_UNSET, entry) || is_named(rules, WIRE_VARIABLE, entry);
}

static bool is_set_again(const struct wire_message *rules, const char *entry)
{
    for (const char *later = entry; (later = wire_next(rules, WIRE_VARIABLE, later));)
        if (environment_value(entry, later))
            return true;
    return false;
}

const char **environment_apply(const struct wire_message *rules, const char *const *environment)
{
    const char **result;
    size_t count = 0;

    while (environment[count])
        count++;
    WIRE_EACH (entry, rules, WIRE_VARIABLE)
        count++;
    result = allocate(count + 1, sizeof(*result));
    for (count = 0; *environment; environment++)
        if (!environment_removes(rules, *environment))
            result[count++] = *environment;
    WIRE_EACH (entry, rules, WIRE_VARIABLE)
        if (!is_set_again(rules, entry))
            result[count++] = entry;
    return result;
}

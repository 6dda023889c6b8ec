/* Apart from path.c, since no program with privilege reads patterns. */
#include "agent/lib/path.h"

#include "agent/lib/cleanup.h"

size_t path_literal_length(const char *pattern)
{
    size_t length = 0, i;

    for (i = 0; pattern[i]; i++) {
        if (pattern[i] == '/')
            length = i;
        else if (pattern[i] == '\\' && pattern[i + 1])
            i++;
        else if (strchr("*?[", pattern[i]))
            return length;
    }
    return i;
}

char *path_from_pattern(const char *pattern, size_t length)
{
    char *path = allocate(length + 1, 1), *out = path;

    for (size_t i = 0; i < length; i++) {
        if (pattern[i] == '\\' && i + 1 < length)
            i++;
        *out++ = pattern[i];
    }
    *out = '\0';
    return path;
}

bool path_is_literal(const char *pattern)
{
    return pattern[path_literal_length(pattern)] == '\0';
}

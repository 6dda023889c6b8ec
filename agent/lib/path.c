#include "agent/lib/path.h"

#include "agent/lib/text.h"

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
    char *path = malloc(length + 1), *out = path;

    if (!path)
        return NULL;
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

bool path_is_within(const char *path, const char *folder)
{
    size_t length = streq(folder, "/") ? 0 : strlen(folder);

    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

char *path_join(const char *folder, const char *name)
{
    return text_format("%s/%s", streq(folder, "/") ? "" : folder, name);
}

const char *path_own_folder(const char *path)
{
    static const char *const folders[] = {"/dev/shm", "/dev", "/proc", "/run", "/tmp", "/var/tmp"};

    for (size_t i = 0; i < COUNT(folders); i++)
        if (path_is_within(path, folders[i]))
            return folders[i];
    return NULL;
}

bool path_is_temporary(const char *path)
{
    return path_is_within(path, "/tmp") || path_is_within(path, "/var/tmp") ||
           path_is_within(path, "/dev/shm");
}

#include "agent/lib/path.h"

#include "agent/lib/text.h"
#include <limits.h>

bool path_is_within(const char *path, const char *folder)
{
    size_t length = streq(folder, "/") ? 0 : strlen(folder);

    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

char *path_join(const char *folder, const char *name)
{
    return text_format("%s/%s", streq(folder, "/") ? "" : folder, name);
}

bool path_is_normal(const char *path)
{
    if (*path != '/' || strlen(path) >= PATH_MAX)
        return false;
    for (const char *name = path + 1; path[1]; name += strcspn(name, "/") + 1) {
        size_t length = strcspn(name, "/");

        if (length <= 2 && strspn(name, ".") == length)
            return false;
        if (!name[length])
            break;
    }
    return true;
}

char *path_parent(const char *path)
{
    size_t length = (size_t)(strrchr(path, '/') - path);

    return must(strndup(path, length > 0 ? length : 1));
}

const struct own_folder own_folders[OWN_FOLDER_COUNT] = {
    {"/proc", "--proc"},           {"/dev", "--dev"},
    {"/dev/shm", "--tmpfs", true}, {"/tmp", "--tmpfs", true},
    {"/var/tmp", "--tmpfs", true}, {"/run", "--tmpfs"},
};

static const struct own_folder *find_own_folder(const char *path)
{
    const struct own_folder *found = NULL;

    for (const struct own_folder *folder = own_folders; folder < own_folders + OWN_FOLDER_COUNT;
         folder++)
        if (path_is_within(path, folder->path))
            found = folder;
    return found;
}

const char *path_own_folder(const char *path)
{
    const struct own_folder *folder = find_own_folder(path);

    return folder ? folder->path : NULL;
}

bool path_is_temporary(const char *path)
{
    const struct own_folder *folder = find_own_folder(path);

    return folder && folder->temporary;
}

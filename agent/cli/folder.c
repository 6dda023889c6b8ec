#include "agent/cli/folder.h"

#include "agent/lib/text.h"

#include <fcntl.h>
#include <ftw.h>

int folder_make(const char *path, mode_t mode)
{
    CLEANUP(freep) char *copy = text_format("%s/", path);

    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(copy, mode) < 0 && errno != EEXIST)
            return -errno;
    }
    return 0;
}

static int remove_entry(const char *path, const struct stat *entry, int type, struct FTW *walk)
{
    return remove(path);
}

int folder_remove(const char *path)
{
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT ? -errno : 0;
}

int folder_put(const char *path, const char *text, mode_t mode)
{
    const char *name = basename(path);
    CLEANUP(freep) char *draft = text_format("%.*s.%s.XXXXXX", (int)(name - path), path, name);
    CLEANUP(closep) int fd = mkostemp(draft, O_CLOEXEC);
    int result;

    if (fd < 0)
        return -errno;
    if (dprintf(fd, "%s", text) >= 0 && fchmod(fd, mode) == 0 && fsync(fd) == 0 &&
        rename(draft, path) == 0)
        return 0;
    result = -errno;
    unlink(draft);
    return result;
}

#include "agent/lib/supply.h"

#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/stat.h>

static bool has_only_roots_folders(const char *path)
{
    CLEANUP(freep) char *copy = copy_text(path);
    struct stat folder;

    for (char *slash; (slash = strrchr(copy, '/'));) {
        *slash = '\0';
        if (stat(*copy ? copy : "/", &folder) < 0 || folder.st_uid != 0 ||
            folder.st_mode & (S_IWGRP | S_IWOTH))
            return false;
    }
    return true;
}

int supply_open(const char *path, bool is_secret, char **error)
{
    CLEANUP(freep) char *resolved = realpath(path, NULL);
    CLEANUP(closep) int fd = -1;
    mode_t forbidden = is_secret ? S_IRWXG | S_IRWXO : S_IWGRP | S_IWOTH;
    struct stat file;

    /* Whoever can write one of them could point the name at any other file of root's. */
    if (resolved && geteuid() == 0 &&
        !(has_only_roots_folders(path) && has_only_roots_folders(resolved)))
        return text_fail(
            error, -EPERM,
            "%s is under a folder that others can write; move it to one like " PADDOCK_POLICY_DIR,
            path);
    if (!resolved || (fd = open(resolved, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0 ||
        fstat(fd, &file) < 0)
        return text_fail(error, -errno, "cannot read %s: %m", path);
    if (!S_ISREG(file.st_mode) || file.st_size > SUPPLY_SIZE_MAX)
        return text_fail(error, -EINVAL, "%s is not a regular file of at most 1 MiB", path);
    if (geteuid() == 0 && (file.st_uid != 0 || file.st_mode & forbidden))
        return text_fail(error, -EPERM, "%s is open to others; make it root's, with mode %s", path,
                         is_secret ? "0600" : "0644");
    return take_fd(&fd);
}

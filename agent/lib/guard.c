#include "agent/lib/guard.h"

#include "agent/lib/text.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

static int check_status(const char *path, const struct stat *status, uid_t owner, bool sticky_is_ok,
                        char **error)
{
    if (status->st_uid != 0 && status->st_uid != owner)
        return text_fail(error, -EPERM, "%s: is owned by uid %u, not by root; run: chown root %s",
                         path, status->st_uid, path);
    if ((status->st_mode & (S_IWGRP | S_IWOTH)) && !(sticky_is_ok && (status->st_mode & S_ISVTX)))
        return text_fail(error, -EPERM, "%s: is writable by %s; run: chmod go-w %s", path,
                         status->st_mode & S_IWOTH ? "others" : "its group", path);
    return 0;
}

static int check_folder(const char *path, uid_t owner, char **error)
{
    CLEANUP(freep) char *real = realpath(path, NULL);
    struct stat status;

    if (!real)
        return text_fail(error, -errno, "%s: %s; make it a folder of root's", path,
                         strerror(errno));
    for (char *folder = real, *first = real;; folder = dirname(folder), first = NULL) {
        if (stat(folder, &status) < 0)
            return text_fail(error, -errno, "%s: %s; make it a folder of root's", folder,
                             strerror(errno));

        int r = check_status(folder, &status, owner, !first, error);
        if (r < 0 || streq(folder, "/"))
            return r;
    }
}

/* Both the folder that holds the name and, for a symbolic link, the one that holds the file. */
static int check_folders_of(const char *path, uid_t owner, char **error)
{
    CLEANUP(freep) char *named = strdup(path), *real = realpath(path, NULL);

    if (!named || !real)
        return text_fail(error, -errno, "%s: %s; try again", path, strerror(errno));

    int r = check_folder(dirname(named), owner, error);
    return r < 0 ? r : check_folder(dirname(real), owner, error);
}

int guard_open(const char *path, uid_t owner, char **error)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    int r;

    if (fd < 0 || fstat(fd, &status) < 0)
        return text_fail(error, -errno, "%s: %s; %s", path, strerror(errno),
                         errno == ENOENT ? "restore the file" : "make it a readable file");
    if (!S_ISREG(status.st_mode))
        return text_fail(error, -EINVAL, "%s: is not a regular file; replace it with one", path);
    if (owner != GUARD_ANY_OWNER && ((r = check_status(path, &status, owner, false, error)) < 0 ||
                                     (r = check_folders_of(path, owner, error)) < 0))
        return r;
    return take_fd(&fd);
}

int guard_open_folder(const char *path, uid_t owner, char **error)
{
    struct stat status;
    int r;

    if (lstat(path, &status) < 0 && errno == ENOENT)
        return GUARD_NO_FOLDER;
    if (owner != GUARD_ANY_OWNER && (r = check_folder(path, owner, error)) < 0)
        return r;
    if ((r = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return text_fail(error, -errno, "%s: %m; make it a readable folder", path);
    return r;
}

#include "managed/file.h"

#include "agent/lib/text.h"

#include <fcntl.h>
#include <libgen.h>
#include <time.h>

static void tidy(char *text)
{
    char *out = text;

    for (const char *in = starts_with(text, "\xef\xbb\xbf") ? text + 3 : text; *in; in++)
        if (*in != '\r' || in[1] != '\n')
            *out++ = (char)(*in == '\r' ? '\n' : *in);
    *out = '\0';
}

int file_read(int fd, const char *path, char **text, char **error)
{
    CLEANUP(freep) char *buffer = malloc(FILE_SIZE_MAX + 2);
    size_t length = 0;

    if (!buffer)
        return text_fail(error, -ENOMEM, "%s: %s", path, strerror(ENOMEM));
    for (ssize_t got = 1; got > 0 && length <= FILE_SIZE_MAX; length += (size_t)got) {
        got = TEMP_FAILURE_RETRY(read(fd, buffer + length, FILE_SIZE_MAX + 1 - length));
        if (got < 0)
            return text_fail(error, -errno, "%s: %s; make it a readable file", path,
                             strerror(errno));
    }
    if (length > FILE_SIZE_MAX)
        return text_fail(error, -EFBIG, "%s: the file is larger than 1 MiB; shorten it", path);
    if (memchr(buffer, '\0', length))
        return text_fail(error, -EINVAL,
                         "%s: the file has NUL bytes, as UTF-16 or a damaged file does; save it as "
                         "UTF-8",
                         path);
    buffer[length] = '\0';
    tidy(buffer);
    *text = take_ptr(&buffer);
    return 0;
}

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

int file_check_folder(const char *path, uid_t owner, char **error)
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

    int r = file_check_folder(dirname(named), owner, error);
    return r < 0 ? r : file_check_folder(dirname(real), owner, error);
}

int file_read_guarded(const char *path, uid_t owner, char **text, char **error)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return text_fail(error, -errno, "%s: %s; %s", path, strerror(errno),
                         errno == ENOENT ? "restore the file" : "make it a readable file");
    if (!S_ISREG(status.st_mode))
        return text_fail(error, -EINVAL, "%s: is not a regular file; replace it with one", path);
    if (owner == FILE_ANY_OWNER)
        return file_read(fd, path, text, error);

    int r = check_status(path, &status, owner, false, error);
    if (r >= 0)
        r = check_folders_of(path, owner, error);
    return r < 0 ? r : file_read(fd, path, text, error);
}

bool file_is_blank(const char *text)
{
    return !text[strspn(text, " \t\n")];
}

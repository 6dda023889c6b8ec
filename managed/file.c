#include "managed/file.h"

#include "agent/lib/text.h"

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

int file_read_guarded(const char *path, uid_t owner, char **text, char **error)
{
    CLEANUP(closep) int fd = guard_open(path, owner, error);

    return fd < 0 ? fd : file_read(fd, path, text, error);
}

bool file_is_blank(const char *text)
{
    return !text[strspn(text, " \t\n")];
}

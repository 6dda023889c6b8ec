#include "agent/cli/audit/cursor_file.h"

#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define VERSION_KEY "paddock_cursor"
#define VERSION 1

/* The new file is locked before it gets the name, so no other caller can come between. */
static int replace(struct cursor_file *file)
{
    CLEANUP(freep) char *name = text_format("%s.XXXXXX", file->path);
    CLEANUP(freep) char *text = must(json_dumps(file->state, JSON_COMPACT));
    CLEANUP(closep) int fd = mkostemp(name, O_CLOEXEC);

    if (fd < 0)
        return -errno;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 || dprintf(fd, "%s\n", text) < 0 || fsync(fd) < 0 ||
        rename(name, file->path) < 0) {
        int result = -errno;

        unlink(name);
        return result;
    }
    closep(&file->fd);
    file->fd = take_fd(&fd);
    return 0;
}

int cursor_file_save(struct cursor_file *file, char **error)
{
    int result;

    if (json_equal(file->state, file->saved))
        return 0;
    if ((result = replace(file)) < 0)
        return text_fail(error, result, "cannot replace the cursor file %s: %m", file->path);
    json_decref(file->saved);
    file->saved = json_deep_copy(file->state);
    return 0;
}

static int load(struct cursor_file *file, off_t size, char **error)
{
    CLEANUP(fclosep) FILE *stream = fdopen(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), "r");

    if (!stream)
        return text_fail(error, -errno, "cannot read the cursor file %s: %m", file->path);
    file->state = size > 0 ? json_loadf(stream, 0, NULL) : json_pack("{si}", VERSION_KEY, VERSION);
    if (json_integer_value(json_object_get(file->state, VERSION_KEY)) != VERSION)
        return text_fail(error, -EBADMSG,
                         "%s is damaged, or is no cursor file of Paddock's; without it, every "
                         "record is printed again",
                         file->path);
    return 0;
}

int cursor_file_open(struct cursor_file *file, const char *path, char **error)
{
    struct stat opened, named;
    int result;

    file->path = path;
    file->fd =
        open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600);
    if (file->fd < 0 || fstat(file->fd, &opened) < 0)
        return text_fail(error, -errno, "cannot open the cursor file %s: %m", path);
    if (!S_ISREG(opened.st_mode))
        return text_fail(error, -EINVAL, "the cursor file %s is not a regular file", path);
    if (flock(file->fd, LOCK_EX | LOCK_NB) < 0 || lstat(path, &named) < 0 ||
        named.st_ino != opened.st_ino)
        return text_fail(error, -EBUSY, "another call is using the cursor file %s", path);
    /* Saving it now shows, before anything is printed, that it can be saved. */
    result = load(file, opened.st_size, error);
    return result < 0 ? result : cursor_file_save(file, error);
}

void cursor_file_close(struct cursor_file *file)
{
    closep(&file->fd);
    json_decref(take_ptr(&file->state));
    json_decref(take_ptr(&file->saved));
}

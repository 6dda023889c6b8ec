#include "agent/lib/reader/fallback.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/reader/fields.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

struct file {
    struct file *next;
    FILE *stream;
    ino_t inode; /* rotation changes the name */
    bool drained;
    json_t *ahead;
    uint64_t time; /* of that record */
    off_t end;     /* of its line */
    char *key;     /* in the offsets */
};

struct fallback {
    const char *directory;
    json_t *offsets;
    struct file *files;
    uint64_t unreadable;
    struct list unread;
};

/* After a failed open of the folder, or of the file with this name. */
static int pass_over(struct fallback *fallback, const char *name)
{
    CLEANUP(freep) char *path = NULL;

    if (errno != EACCES)
        return errno == ENOENT ? 0 : -errno;
    path = name ? text_format("%s/%s", fallback->directory, name) : copy_text(fallback->directory);
    return list_has(&fallback->unread, path) ? 0 : list_add(&fallback->unread, path);
}

static int open_file(struct fallback *fallback, int directory, const char *name)
{
    CLEANUP(closep) int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat about;
    struct file *file;

    if (fd < 0 || fstat(fd, &about) < 0)
        return pass_over(fallback, name);
    for (file = fallback->files; file; file = file->next)
        if (file->inode == about.st_ino)
            return 0;
    if (!S_ISREG(about.st_mode))
        return 0;
    file = allocate(1, sizeof(*file));
    file->stream = must(fdopen(take_fd(&fd), "r"));
    file->inode = about.st_ino;
    file->next = fallback->files;
    fallback->files = file;
    return 0;
}

int fallback_refresh(struct fallback *fallback)
{
    CLEANUP(closedirp) DIR *list = opendir(fallback->directory);
    const struct dirent *entry;
    int result = 0;

    if (!list)
        return pass_over(fallback, NULL);
    for (struct file *file = fallback->files; file; file = file->next) {
        file->drained = false;
        clearerr(file->stream);
    }
    while (result == 0 && (entry = readdir(list)))
        if (fnmatch("*.jsonl", entry->d_name, 0) == 0 ||
            fnmatch("*.jsonl[.-]*[0-9]", entry->d_name, 0) == 0)
            result = open_file(fallback, dirfd(list), entry->d_name);
    return result;
}

/*
 * Rotation changes a file's name, and a copy its inode. So a file is known by the FNV-1a digest of
 * its first line, which has a number, a boot and a time in microseconds.
 */
static char *make_key(const char *line)
{
    uint64_t digest = UINT64_C(0xcbf29ce484222325);

    while (*line)
        digest = (digest ^ (unsigned char)*line++) * UINT64_C(0x100000001b3);
    return text_format("%016" PRIx64, digest);
}

static off_t saved_offset(const struct fallback *fallback, const struct file *file)
{
    return json_integer_value(json_object_get(fallback->offsets, file->key));
}

/* A last line without its newline is still being written, and is read again later. */
static int advance(struct fallback *fallback, struct file *file)
{
    CLEANUP(freep) char *line = NULL;
    size_t capacity = 0;

    /* A second copy of this file may have given the record meanwhile. */
    if (file->ahead && file->key && saved_offset(fallback, file) >= file->end)
        json_decref(take_ptr(&file->ahead));
    while (!file->ahead && !file->drained) {
        ssize_t length = getline(&line, &capacity, file->stream);

        if (length < 0 || line[length - 1] != '\n') {
            file->drained = true;
            if (!feof(file->stream) || (length > 0 && fseeko(file->stream, -length, SEEK_CUR) < 0))
                return -errno;
            return 0;
        }
        file->end += length;
        if (fallback->offsets && !file->key)
            file->key = make_key(line);
        if (file->key && saved_offset(fallback, file) >= file->end) {
            file->end = saved_offset(fallback, file);
            if (fseeko(file->stream, file->end, SEEK_SET) < 0)
                return -errno;
            continue;
        }
        file->ahead = json_loadb(line, length, 0, NULL);
        file->time = reader_time(file->ahead);
        if (file->time == 0) {
            json_decref(take_ptr(&file->ahead));
            fallback->unreadable++;
        }
    }
    return 0;
}

/* A whole record comes before its truncated copy, which has the same time. */
int fallback_next(struct fallback *fallback, uint64_t limit, json_t **record)
{
    struct file *earliest = NULL;

    for (struct file *file = fallback->files; file; file = file->next) {
        int result = advance(fallback, file);

        if (result < 0)
            return result;
        if (file->ahead &&
            (file->time < limit || (earliest && file->time == limit &&
                                    json_object_get(file->ahead, "PADDOCK_OVERFLOW")))) {
            earliest = file;
            limit = file->time;
        }
    }
    if (!earliest)
        return 0;
    if (earliest->key)
        json_object_set_new(fallback->offsets, earliest->key, json_integer(earliest->end));
    *record = take_ptr(&earliest->ahead);
    return 0;
}

uint64_t fallback_unreadable(const struct fallback *fallback)
{
    return fallback->unreadable;
}

const struct list *fallback_unread(const struct fallback *fallback)
{
    return &fallback->unread;
}

int fallback_open(const char *directory, json_t *offsets, struct fallback **fallback)
{
    struct fallback *opened = allocate(1, sizeof(*opened));
    int result;

    opened->directory = directory;
    opened->offsets = offsets;
    if ((result = fallback_refresh(opened)) < 0)
        fallback_free(opened);
    else
        *fallback = opened;
    return result;
}

void fallback_free(struct fallback *fallback)
{
    if (!fallback)
        return;
    while (fallback->files) {
        struct file *file = fallback->files;

        fallback->files = file->next;
        fclose(file->stream);
        json_decref(file->ahead);
        free(file->key);
        free(file);
    }
    list_clear(&fallback->unread);
    free(fallback);
}

/* Reading a settings file's text, and telling later whether it has changed. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#define FILE_SIZE_MAX (1024 * 1024)

struct file_stamp {
    int error; /* from stat(); 0 if the file is there */
    struct stat status;
    bool recent; /* so new that another write could leave the same times */
};

/* Follows symbolic links. Take it before reading. */
struct file_stamp file_stamp(const char *path);

/* Whether a file that was read after `then` is sure to be the same `now`. */
bool file_stamp_holds(const struct file_stamp *then, const struct file_stamp *now);

/*
 * Reads to the end, and gives the text without a byte-order mark and with plain newlines. The
 * caller frees it. `path` is for messages.
 */
int file_read(int fd, const char *path, char **text, char **error);

/* Checks that a folder and those above it belong to root or `owner`, and nobody else can write. */
int file_check_folder(const char *path, uid_t owner, char **error);

/* Reads a regular file, under the same condition for it and for its folders. */
int file_read_guarded(const char *path, uid_t owner, char **text, char **error);

bool file_is_blank(const char *text);

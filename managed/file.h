/* Reading a settings file's text. */
#pragma once

#include "agent/lib/stamp.h"
#include <stdbool.h>
#include <sys/stat.h>

#define FILE_SIZE_MAX (1024 * 1024)

/*
 * Reads to the end, and gives the text without a byte-order mark and with plain newlines. The
 * caller frees it. `path` is for messages.
 */
int file_read(int fd, const char *path, char **text, char **error);

/* Checks that a folder and those above it belong to root or `owner`, and nobody else can write. */
int file_check_folder(const char *path, uid_t owner, char **error);

/* Reads a regular file, under the same condition for it and for its folders, or under none. */
#define FILE_ANY_OWNER ((uid_t)-1)
int file_read_guarded(const char *path, uid_t owner, char **text, char **error);

bool file_is_blank(const char *text);

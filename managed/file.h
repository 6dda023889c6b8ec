/* Reading a settings file's text. */
#pragma once

#include "agent/lib/guard.h"

#include "agent/lib/stamp.h"
#include <stdbool.h>
#include <sys/stat.h>

#define FILE_SIZE_MAX (1024 * 1024)

/*
 * Reads to the end, and gives the text without a byte-order mark and with plain newlines. The
 * caller frees it. `path` is for messages.
 */
int file_read(int fd, const char *path, char **text, char **error);

/* The same for a file that guard_open() accepts. */
#define FILE_ANY_OWNER GUARD_ANY_OWNER
int file_read_guarded(const char *path, uid_t owner, char **text, char **error);

bool file_is_blank(const char *text);

/* Paths, and the literal parts of patterns, as text. The caller frees each string. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The length of the leading components that hold no wildcard, without a trailing slash. */
size_t path_literal_length(const char *pattern);

/* The path that the first `length` characters stand for. */
char *path_from_pattern(const char *pattern, size_t length);

bool path_is_literal(const char *pattern);

/* Whether `path` is `folder` or lies below it. */
bool path_is_within(const char *path, const char *folder);

/* An empty `folder` gives an absolute path, as "/" does. */
char *path_join(const char *folder, const char *name);

/* Whether it is absolute, shorter than PATH_MAX, and has no empty, "." or ".." component. */
bool path_is_normal(const char *path);

/* Of an absolute path. */
char *path_parent(const char *path);

#define OWN_FOLDER_COUNT 6

/* The one table of the folders that a sandbox has in place of the host's. Parents come first. */
extern const struct own_folder {
    const char *path;
    const char *option; /* bwrap's */
    bool temporary;     /* the account keeps temporary files there */
} own_folders[OWN_FOLDER_COUNT];

/* The base's own folder that is or holds `path`, or NULL. Static. */
const char *path_own_folder(const char *path);

/* Whether that folder is one in which the account keeps temporary files. */
bool path_is_temporary(const char *path);

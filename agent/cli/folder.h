/* Folders that the paddock command makes for itself. Each gives 0 or a negative errno. */
#pragma once

#include <sys/types.h>

/* Like mkdir -p. */
int folder_make(const char *path, mode_t mode);

/* Like rm -rf: it follows no link. */
int folder_remove(const char *path);

/* Replaces a file in one step, and has it on disk before that. */
int folder_put(const char *path, const char *text, mode_t mode);

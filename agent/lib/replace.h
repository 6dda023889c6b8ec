/* The one way in which root writes a file that others may read at any time. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* In one step, which outlasts a power cut. The folder must be one that only the caller can change.
 */
int replace_file(int folder, const char *path, mode_t mode, const char *text);
/* The same for texts that end with NULL. `as_list` writes them as list_read() takes them. */
int replace_with(int folder, const char *path, mode_t mode, const char *const *texts, bool as_list);

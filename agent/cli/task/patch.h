/* One change as a part of a patch in git's form. What it writes is safe on a terminal. */
#pragma once

#include "agent/cli/task/changes.h"

#include <stdio.h>

/* Paths are relative to changes->base. Gives a negative errno if a side cannot be read. */
int patch_write(FILE *out, const struct changes *changes, const struct change *change);
void patch_write_rename(FILE *out, const struct changes *changes, const struct change *from,
                        const struct change *to);

/* The same lines as comments, for a file that git would not apply. */
int patch_write_comment(FILE *out, const struct changes *changes, const struct change *change);

/* The caller frees it. */
char *patch_name(const struct changes *changes, const char *path);

/* Makes a copy of one of a task's files, under a new name in a real folder. */
#pragma once

#include "agent/cli/task/changes.h"

/* A folder is left empty, and open to its owner. `twin` is an earlier copy to link to, or NULL. */
int stage_copy(const struct changes *changes, const struct change *change, int folder,
               const char *name, const char *twin);

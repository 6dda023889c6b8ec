/* From the managed policy's layout to the table that agent/root/mounts/ceiling.h describes. */
#pragma once

#include "agent/session/files/layout.h"

/*
 * Adds an OPERATION for each path at which the ceiling changes or insists on something. `flags` is
 * a set of ceiling_flag. `linked` is the same layout with the hinted projects, or NULL; what it
 * says counts only in the repositories that their worktrees make writable. Gives the number of
 * mounts that the table forces on every view.
 */
size_t table_write(struct layout *layout, struct layout *linked, unsigned flags,
                   struct wire_message *table);

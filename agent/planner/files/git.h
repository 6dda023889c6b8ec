/*
 * Marks what git would run or obey in a repository: its hooks, its configuration, and the files
 * that say where those are, through linked worktrees and submodules.
 */
#pragma once

#include "agent/planner/files/layout.h"

/* False if `root` has a repository that is not admitted yet. Failures are left in the tree. */
bool git_protect(struct layout *layout, struct node *root);

/* The hooks and included files that the system's and the account's own git settings name. */
void git_protect_shared(struct layout *layout);

/* Where a working tree has its index and its HEAD. The node may be missing. */
struct node *git_folder(struct layout *layout, struct node *root);

/*
 * Marks what git would run or obey in a repository: its hooks, its configuration, and the files
 * that say where those are, through linked worktrees and submodules.
 */
#pragma once

#include "agent/session/files/layout_state.h"

/* False if `root` has a repository that is not admitted yet. Failures are left in the tree. */
bool git_protect(struct layout *layout, struct node *root);

/* The hooks and included files that the system's and the account's own git settings name. */
void git_protect_shared(struct layout *layout);

/*
 * Once the nodes have an effective access. git prunes a linked worktree whose folder it cannot see,
 * so what the repository knows of such a one is protected, in a free repository too.
 */
void git_protect_unseen_worktrees(struct layout *layout);

/* Whether a folder has a hook that agent/git/helper does not stand in for. */
bool git_has_rare_hooks(struct layout *layout, struct node *hooks);

/* Whether it is, or lies in, something called .git. */
bool git_is_internal(const struct node *node);

/* The top of the writable working tree that a node lies in, or NULL. */
struct node *git_top(struct layout *layout, const struct node *node);

/* Where a working tree has its objects and its hooks. The node may be missing. */
struct node *git_common_folder(struct layout *layout, struct node *root);

/* Where it has its index and its HEAD. The node may be missing. */
struct node *git_folder(struct layout *layout, struct node *root);

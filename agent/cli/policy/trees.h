/*
 * How `paddock apply` keeps the policy in /etc/paddock, so that one rename switches all of it:
 *
 *   policy.conf -> .current/policy.conf     and so for each name that a tree has at its top
 *   .current    -> .tree-ID
 *   .tree-ID/      the files, .applied, and .previous -> ../.tree-OTHER
 *
 * Whatever those names lead to is the policy, also if someone has put a file in a link's place.
 * Every step before that rename leaves the same bytes under them. The caller holds
 * enrollment_lock().
 */
#pragma once

#include "agent/cli/policy/snapshot.h"
#include "agent/lib/paths.h"

#define TREES_PREVIOUS PADDOCK_POLICY_DIR "/" POLICY_TREE_LINK "/.previous"

/* Adds the names in /etc/paddock that are an earlier tree's, and sorts the list. */
void trees_add_linked(struct list *names);

/* What those of the names that exist lead to. */
int trees_read_in_force(const struct list *names, struct snapshot *snapshot, char **error);

/* Writes a tree that is not in force. Its path is the caller's to free. */
int trees_write(const struct snapshot *snapshot, char **tree);

/*
 * Makes each of the names a link into the tree in force. Where one is not, `in_force`, from
 * trees_read_in_force(), first becomes a tree of its own. -EXDEV if the file system cannot put a
 * link in the place of a folder that has files.
 */
int trees_link(const struct list *names, const struct snapshot *in_force);

/* The one step. The note is what the daemon puts on record. */
int trees_switch(const char *tree, const char *note);

/* Removes what is neither in force nor previous, as after an apply that was killed. */
void trees_tidy(void);

/* Turns a plan's patterns into the paths that they name on this host. */
#pragma once

#include "agent/views/tree.h"
#include "agent/views/walk.h"

struct expansion {
    struct list *paths; /* for each rule; as spelt, so with links. A literal one may be missing */
    size_t n_rules;
    struct held_walk *walks;
};

/* Failures are left in the tree. */
void expand_plan(struct expansion *expansion, const struct plan *plan, struct tree *tree,
                 struct walks *walks);
void expand_clear(struct expansion *expansion);

/* Whether the "**" patterns still match the same paths. The tree answers for the others. */
bool expand_is_current(const struct expansion *expansion);

/* Whether a rule that widens means the host's file where the frame has its own folder. */
bool expand_means_host(const struct tree *tree, const struct rule *rule);

/* The first workspace that exists, as it is spelt, or NULL. The caller frees it. */
char *expand_first_workspace(const struct settings *settings);

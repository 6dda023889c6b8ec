/* Turns a plan's patterns into the paths that they name on this host. */
#pragma once

#include "agent/session/files/tree.h"
#include "agent/session/files/walk.h"

/* Names that the account's rules may look at. Past this, one that narrows closes its folder, and
 * any other fails with -E2BIG. */
#define EXPAND_STEPS_MAX 500000

struct expansion {
    struct list *paths; /* for each rule; as spelt, so with links. A literal one may be missing. One
                           that narrows may end in WALK_CROWDED */
    bool *confined;     /* for each rule: its "**" reaches beyond what is the account's */
    size_t n_rules;
    struct held_walk *walks;
    size_t n_steps;
};

/* Failures are left in the tree. */
void expand_begin(struct expansion *expansion, const struct plan *plan, struct tree *tree);

/*
 * Expands the rules that are chosen. For a deny from below the managed scope, "**" is followed
 * only in the folders that `is_the_accounts` accepts, and through those flagged leads_to_account.
 */
struct expand_pass {
    bool (*chooses)(const struct rule *rule, void *data);
    bool (*is_the_accounts)(const struct node *folder, void *data);
    void *data;
};
void expand_rules(struct expansion *expansion, const struct plan *plan, struct tree *tree,
                  struct walks *walks, const struct expand_pass *pass);

/* Adds the paths below a folder that a pattern matches, which starts with "**". `depth` is as in
 * struct walk_terms. */
void expand_below(struct expansion *expansion, struct tree *tree, struct walks *walks,
                  struct node *folder, const char *pattern, unsigned depth, struct list *paths);

void expand_clear(struct expansion *expansion);

/* Whether the "**" patterns still match the same paths. The tree answers for the others. */
bool expand_is_current(const struct expansion *expansion);
bool expand_is_heard(const struct expansion *expansion);

/* Whether a rule that widens means the host's file where the base has its own folder. */
bool expand_means_host(const struct tree *tree, const struct rule *rule);

/* The first workspace that exists, as it is spelt, or NULL. The caller frees it. */
char *expand_first_workspace(const struct settings *settings);

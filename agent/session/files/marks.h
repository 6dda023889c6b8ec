/* Where a rule takes effect: each is marked on the node that its path leads to, or skipped. */
#pragma once

#include "agent/session/files/layout_state.h"

/* The reason in `skipped` for a deny that would hide what is root's. */
extern const char marks_not_the_accounts[];

/* Whether a deny from below the managed scope counts at this node. */
bool marks_is_the_accounts(const struct layout *layout, const struct node *node);

/* Whether root's half of a login, or every tool, needs it. */
bool marks_is_the_systems(const struct node *node);

/* Applies a rule that narrows to where `path` leads, and pins the way there. */
void marks_narrow(struct layout *layout, struct node *from, const char *path, enum mark mark,
                  const struct rule *rule, enum reservation reservation);

/* Where a rule that widens takes effect, or NULL with the reason. */
struct node *marks_find_opening(struct layout *layout, const struct rule *rule, const char *path,
                                const char **reason);

/* Applies the rules that widen; `only` may be NULL. Unless `final`, only those for writing. */
void marks_open(struct layout *layout, bool (*only)(const struct rule *), bool final);
/* The same for all of them, while the writable roots are not yet known. */
void marks_open_up(struct layout *layout);

void marks_host_sockets(struct layout *layout);
/* The files in /etc of which the sandbox has its own. */
void marks_substitutes(struct layout *layout);

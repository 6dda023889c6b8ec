/*
 * Carries out a layout's operations in a view. Paths are opened without following links, and
 * everything is mounted by descriptor. The caller has assumed the account's identity.
 */
#pragma once

#include "agent/planner/files/layout.h"
#include "agent/root/mounts/stage.h"

/* What a view lacks because a file changed while it was built. */
enum apply_gap {
    APPLY_LACKS_OPENING = 1 << 0,     /* for good */
    APPLY_LACKS_RESTRICTION = 1 << 1, /* on a file that it cannot see now; try again */
};

/*
 * `fresh` says that no process has been in the view. In any other, what is in place is left alone,
 * and no folder is brought in: it would be open until the rules inside it had followed.
 * Gives a set of apply_gap, or a negative errno.
 */
int apply_layout(const struct stage *stage, const struct layout *layout, int namespace, bool fresh,
                 char **error);

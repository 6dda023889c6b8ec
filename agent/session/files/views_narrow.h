/* Brings narrower rules to the commands that are running. */
#pragma once

#include "agent/session/files/views_state.h"

/* Takes a view from the layout `before`, which stays the caller's and may be NULL, to its plan's.
 */
typedef int views_repair_fn(struct views *views, struct entry *entry, const struct layout *before,
                            char **error);

/* Takes from a view in use what today's settings no longer give, or else evicts. */
void views_narrow(struct views *views, struct entry *entry, const struct view_use *use,
                  views_repair_fn *repair);
/* Ends the processes that are in a folder which the view's layout closes, and `before`, if any, did
 * not. */
void views_evict_from_crowded(const struct entry *entry, const struct layout *before);
/* Whether today's boundary takes anything from what `before` gave. */
bool views_boundary_narrows(const struct views *views, const struct plan *before);

/* Has all processes of a view ended. */
void views_evict(ino_t id, const char *reason);

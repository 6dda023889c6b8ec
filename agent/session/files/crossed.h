/* No mount can keep a pattern's future matches from being made, so each new one is a finding. */
#pragma once

#include "agent/session/files/layout_state.h"

/*
 * Gives a finding to each match of a write deny that the account has made since `before`, an
 * earlier layout of the same plan. `known` has the paths that have had one in this sandbox.
 */
void crossed_find(struct layout *layout, const struct layout *before, struct list *known);

/*
 * Keeps git working where a rule covers a file that it tracks. git does not read a file whose size,
 * time and mode are as its index says, so what hides such a file is given those.
 */
#pragma once

#include "agent/lib/list.h"

struct layout;

/* What lasts from one layout to the next. It starts zeroed. */
struct tracked {
    struct list untracked; /* indexes, as they were then, with the hidden files that they lack */
};

void tracked_clear(struct tracked *tracked);

/* Adds the layout's likenesses. */
void tracked_resolve(struct layout *layout);

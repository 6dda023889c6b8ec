/*
 * git, inside and on the host, must overlook the reservations. So each has a line in its
 * repository's info/exclude, for as long as it is one.
 */
#pragma once

#include "agent/session/files/layout_state.h"

/* The line for a path below the top of a working tree. The caller frees it. */
char *excludes_pattern(const struct node *top, const char *path);

/* False if git would see a file there, and the account cannot tell it not to. */
bool excludes_can_cover(struct layout *layout, const struct node *node);

/* After the reservations: brings the lines up to date in the layout's repositories. */
void excludes_resolve(struct layout *layout);

/* Gives a terminal of the host's its own name in a view, for login and sudo to hand it on. */
#pragma once

#include "agent/root/mounts/stage.h"

/*
 * The view must be one that no other session uses, since it may get a /dev/pts of its own. Gives
 * a descriptor that has to stay open for the name to last, or a negative errno.
 */
int terminal_name_in_view(const struct stage *stage, int view, const char *path);

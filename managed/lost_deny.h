/* Whether ignoring an unknown member of a user's or project's file may lose a deny. Pure. */
#pragma once

#include "managed/node.h"

/* `group` is the dotted name of what holds the member, and "" at the top. */
bool lost_deny_is_possible(const char *group, const struct node *member);

/* Whether it holds nothing but empty values and comments. */
bool lost_deny_is_empty(const struct node *node);

/* Which rule wins where. Looks at no file. */
#pragma once

#include "agent/views/tree.h"

/* Sets node->standing from its marks and from its parent's standing. */
void standing_derive(struct node *node, bool private_home);

/* What a node would be without its own marks. */
enum access standing_inherited(const struct node *node);

/* Whether it must keep its name, and the account could otherwise rename or remove it. */
bool standing_needs_pin(const struct node *node);

/* Whether it is one of the frame's folders itself, the host's or the sandbox's. */
bool standing_starts_afresh(const struct node *node);

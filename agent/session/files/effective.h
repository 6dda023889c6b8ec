/* Which rule wins where. Looks at no file. */
#pragma once

#include "agent/session/files/tree.h"

/* Sets node->effective from its marks and from its parent's effective. */
void effective_derive(struct node *node, bool private_home);

/* What a node would be without its own marks. */
enum access effective_inherited(const struct node *node);

/* Whether it must keep its name, and the account could otherwise rename or remove it. */
bool effective_needs_pin(const struct node *node);

/* Whether it is one of the base's folders itself, the host's or the sandbox's. */
bool effective_starts_afresh(const struct node *node);

/* Whether it is hidden, and only by blockReadsOutsideWorkingDirectories. */
bool effective_is_fenced(const struct node *node);

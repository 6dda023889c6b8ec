/* From the effective access of each node to the fewest mounts that bring it about. Looks at no
 * file. */
#pragma once

#include "agent/planner/files/layout.h"

/* The kernel allows 100,000 mounts in a namespace, and a pin takes two. */
#define OPERATIONS_MAX 20000

/* Fills in the layout's operations, key and socket_paths. */
int operations_derive(struct layout *layout, char **error);

/* Whether it brings in something that the base alone would not give. */
bool operation_widens(const struct operation *operation);

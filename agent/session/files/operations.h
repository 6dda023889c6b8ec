/* From the effective access of each node to the fewest mounts that bring it about. Looks at no
 * file. */
#pragma once

#include "agent/session/files/layout_state.h"

/* Fills in the layout's operations, key and socket_paths. */
int operations_derive(struct layout *layout, char **error);

/* Adds them to an ASK_VIEW. */
void operations_write(const struct layout *layout, struct wire_message *request);

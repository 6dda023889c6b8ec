/* Decides on the names that a layout needs and the host lacks. */
#pragma once

#include "agent/session/files/layout_state.h"

/* Has the layout's reservations and its folders in /tmp made, and its unwanted files removed. */
int missing_settle(struct layout *layout, char **error);

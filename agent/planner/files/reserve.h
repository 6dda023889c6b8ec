/* Decides on the reservations; agent/root/mounts/reserve.h says what they are. */
#pragma once

#include "agent/planner/files/layout.h"

/* Has the layout's reservations and its folders in /tmp made, and its unwanted files removed. */
int reserve_missing(struct layout *layout, char **error);

/* Has git's index given the present time. It may fail unseen. */
void reserve_touch(struct layout *layout, struct node *index);

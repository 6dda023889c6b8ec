/* Decides on the reservations; agent/root/mounts/reserve.h says what they are. */
#pragma once

#include "agent/session/files/layout.h"

/* Has the layout's reservations and its folders in /tmp made, and its unwanted files removed. */
int reserve_missing(struct layout *layout, char **error);

/* Whether it is a link of the kind RESERVE_LINK. */
bool reserve_is_link(struct layout *layout, const struct node *node);

/* Whether it is a reservation. A folder that has been put to use is none, but for two of Paddock's.
 */
bool reserve_holds(struct layout *layout, struct node *node);

/* The node at an absolute path, if that is one; or else NULL. */
struct node *reserve_find(struct layout *layout, const char *path);

/* Whether its modes let the account write a file, or make it and the folders above it. */
bool reserve_can_write(const struct node *node);

/* Has Paddock's lines in an exclude file replaced. It may fail unseen. */
void reserve_exclude(struct layout *layout, struct node *file, const char *lines);

/* Has git's index given the present time. It may fail unseen. */
void reserve_touch(struct layout *layout, struct node *index);

/* Knows reservations, and asks for them; agent/root/mounts/reserve.h says what they are. */
#pragma once

#include "agent/session/files/layout_state.h"

/* Has it made, with the folders above it. What the account could not make is left out. */
int reserve_create(struct layout *layout, struct node *node, enum reservation kind);

/* Has an unwanted file removed. */
int reserve_remove(struct layout *layout, struct node *node);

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

/*
 * A task's layer. The task's broker lives in a mount namespace of its own, which stands for the
 * host in all else that it does. There an overlay lies over each root before a view can write to
 * it.
 *
 * `files` is the folder that keeps the layer. It has one overlay for each of the host's mounts, so
 * that roots can be nested, and can come and go with the policy.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/root/mounts/mount_table.h"

/*
 * Sees to it that no write at or below these paths reaches a real file. What is no folder becomes
 * read-only. Gives 1 if it has mounted anything. *error is one line that the caller frees.
 */
int layer_cover(int files, const struct list *paths, char **error);

/* Lets the overlays in the table show what has changed in the real folders. */
void layer_refresh(const struct mount_table *table);

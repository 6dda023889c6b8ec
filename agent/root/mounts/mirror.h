/*
 * The mirror is the mount namespace that views are copied from: the host's tree, read-only and
 * under the ID map, with the base's own folders in it. A map can only be given to a mount that is
 * not attached yet, so the tree that bwrap has made for the base cannot serve.
 */
#pragma once

#include "agent/root/mounts/stage.h"

/*
 * Replaces the stage's mirror by one that has the host's root alone; follow.h brings the other
 * mounts. `groups` is from id_map_lines(), or empty for no map.
 */
int mirror_build(struct stage *stage, const char *groups);

/* Takes the caller's namespace as the mirror. */
int mirror_take_current(struct stage *stage);

/* A detached, read-only copy of one of the host's mounts, mapped if it can be. In the host's
 * namespace. */
int mirror_copy(const struct stage *stage, int source);

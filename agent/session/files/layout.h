/*
 * A plan resolved against the host: which rule holds at which file, and the mounts that make it so.
 * The caller has assumed the account's identity. Nothing is mounted here.
 */
#pragma once

#include "agent/session/files/layout_state.h"

/* The walks and both roots must outlive the layout. */
int layout_new(struct plan *plan, const struct layout_source *source, struct layout **layout,
               char **error);
void layout_free(struct layout *layout);
void layout_freep(struct layout **layout);

/* Whether the files were as they had been at the last watch_catch_up(). The host's mounts and
 * sockets are the caller's to watch. */
bool layout_is_current(const struct layout *layout);
/* Of one that is current: whether an event will tell when it no longer is. */
bool layout_is_heard(const struct layout *layout);

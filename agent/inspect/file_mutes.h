/*
 * Each change on a marked file system costs its writer an event. So the busiest files and folders
 * outside every root are muted, until one of them may have come into a root.
 */
#pragma once

#include <sys/fanotify.h>

/* Each leaves alone what is in a root. The second needs Linux 6.0. */
void mutes_add_file(const struct fanotify_event_info_fid *folder, const char *name);
void mutes_add_folder(const struct fanotify_event_info_fid *folder);

/* If a muted folder has come into a root meanwhile, that account is told of the gap. */
void mutes_lift(void);

/* What the file reader asks its holder about the folders and files that events name. */
#pragma once

#include "agent/lib/list.h"

#include <stdint.h>
#include <sys/fanotify.h>
#include <sys/types.h>

/* Takes the list of RECORDER_POINT texts. */
void names_set_points(struct list *points);
/* For when a folder may have moved. */
void names_forget(void);

/* How many bytes from `fsid` on identify the folder. */
size_t names_id_size(const struct fanotify_event_info_fid *folder);

/*
 * A folder's paths, since its file system may be mounted in several places. They last until the
 * next call. There are none if it has gone, and NULL if no account has a root on that file system.
 */
const struct list *names_of_folder(const struct fanotify_event_info_fid *folder);

/* Adds the paths of an event's file, given those of its folder, which may be NULL. */
void names_join(const struct list *folder, const char *name, struct list *paths);

/* HOLD_MUTE. The name may be NULL. */
int names_mute(const struct fanotify_event_info_fid *folder, const char *name);

struct file_facts {
    mode_t mode;
    uint64_t written, changed; /* in microseconds */
};

bool names_examine(const char *path, struct file_facts *facts);

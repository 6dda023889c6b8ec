/*
 * Finds what the "**" patterns below one folder match, in one walk for all of them. The result is
 * kept current by events: only a folder that has changed is read again. Links are not followed.
 */
#pragma once

#include "agent/lib/list.h"

#include <stdint.h>
#include <sys/types.h>

#define WALK_FOLDERS_MAX 1000000
#define WALK_MATCHES_MAX 60000
/* After a folder's path: it stands for more matches, or more folders, than can be listed. */
#define WALK_CROWDED "/."

struct walks;
struct walk;

/* Without `watch`, for a single look. */
struct walks *walks_new(bool watch);
/* Ends the walks that have no reference. Until then they are kept for the next layout. */
void walks_tidy(struct walks *walks);
/* Once every walk has been released. Accepts NULL. */
void walks_freep(struct walks **walks);
bool walks_are_watched(const struct walks *walks);
/* Has everything read again, as after a change of mounts. */
void walks_distrust(struct walks *walks);

struct walk_terms {
    int root;         /* stays the caller's, and must outlive the walk */
    const char *base; /* below that */
    ino_t inode;      /* the base's */
    /* For rules that the account may have written: lists only what it could, and WALK_FOLDERS_MAX.
     */
    bool for_account;
    bool for_rules; /* it passes over packages; see pattern_passes_over() */
    unsigned depth; /* unless 0, no folder more levels down is listed */
};

/* A reference to the walk for these patterns, which are relative to the base. */
struct walk *walk_get(struct walks *walks, const struct walk_terms *terms,
                      const struct list *patterns);
void walk_release(struct walk *walk);

/* Catches up, as of the last watch_catch_up(). *version differs from an earlier one if the matches
 * may. */
int walk_update(struct walk *walk, uint64_t *version);
/* After that: whether each folder has a watch. */
bool walk_is_heard(const struct walk *walk);

/* Adds the paths below the base, each with a slash before it, that the pattern with this index
 * matches. */
void walk_matches(const struct walk *walk, size_t index, struct list *paths);

/* Puts a crowded folder in place of the paths from this index on. */
void walk_close_folder(struct list *paths, size_t from, const char *folder);

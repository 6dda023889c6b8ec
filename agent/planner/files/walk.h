/*
 * Finds what the "**" patterns below one folder match, in one walk for all of them. The result is
 * kept current by inotify: only a folder that has changed is read again. Links are not followed.
 */
#pragma once

#include "agent/lib/list.h"

#include <stdint.h>

#define WALK_FOLDERS_MAX 200000

struct walks;
struct walk;

/* Without `watch`, for a single look. Once every walk has been released, free() ends it. */
struct walks *walks_new(bool watch);
bool walks_are_watched(const struct walks *walks);
/* Has everything read again, as after a change of mounts. */
void walks_distrust(struct walks *walks);

/*
 * A reference to the walk of `base`, a path below the folder `root`, for patterns relative to it.
 * `root` stays the caller's, and must outlive the walk. A walk `for_account` is for rules that the
 * account may have written: it lists no folder that the account could not, and its update gives
 * -E2BIG past WALK_FOLDERS_MAX. Unless `depth` is 0, it lists no folder more levels down than that.
 */
int walk_get(struct walks *walks, int root, const char *base, const struct list *patterns,
             bool for_account, unsigned depth, struct walk **walk);
void walk_release(struct walk *walk);

/* Catches up, as of the last watch_catch_up(). *version differs from an earlier one if the matches
 * may. */
int walk_update(struct walk *walk, uint64_t *version);

/* Adds the paths, relative to the base, that the pattern with this index matches. */
int walk_matches(const struct walk *walk, size_t index, struct list *paths);

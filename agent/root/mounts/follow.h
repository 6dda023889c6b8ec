/*
 * Keeps the mirror's mounts like the host's. The kernel cannot do that for us, since what it passes
 * on arrives writable. The caller has assumed the account's identity.
 */
#pragma once

#include "agent/lib/list.h"
#include "agent/lib/message.h"
#include "agent/root/mounts/automount.h"
#include "agent/root/mounts/stage.h"

/* Starts with follower_open(). */
struct follower {
    const struct stage *stage;
    int changes; /* the host's table, for poll() */
    bool behind;
    struct mount_table host;
    struct list visible; /* names those of the host's mounts that the account can see */
    unsigned version;    /* changes with that list, and when the mirror loses a mount */
    struct list lost;    /* names those that the mirror has lost; the caller empties it */
    struct automounts automounts;
};

int follower_open(struct follower *follower, const struct stage *stage);
void follower_close(struct follower *follower);

/* For a new mirror. The base lets go of the host's mounts, since nothing follows them there. */
int follow_anew(struct follower *follower);

/*
 * Gives the mirror, read-only, what the host has mounted since, and takes away what the host has
 * unmounted. Costs one poll call while nothing has changed.
 */
int follow_host_mounts(struct follower *follower);

/*
 * Takes the mounts that `lost` names out of a view, but for those that are in use or that hold one
 * of the `ruled` paths. Leaves in the list those that were in use.
 */
int follow_release(const struct follower *follower, int view, struct list *lost,
                   const struct list *ruled);

/* Gives a view what the mirror has at this automount point, if it lacks that. 1 if it did. */
int follow_automount(const struct follower *follower, int view, const char *point);

/* Undoes that. */
void follow_withdraw(const struct follower *follower, int view, const char *point);

/* Adds the news for a helper, unless `*known` is this version already. */
void follow_add_news(const struct follower *follower, unsigned *known,
                     struct wire_message *message);

/* Whether the host's /run, as a whole, shows anywhere in the mirror. */
bool follow_shows_host_run(const struct follower *follower);

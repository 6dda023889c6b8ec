/* The credential denies of the shipped policy.conf, and the masks that take their place. Pure. */
#pragma once

#include "managed/rules.h"

struct shipped_credential {
    const char *path;
    bool is_folder; /* which cannot be masked, so its deny always stays */
};

/* Ends with a NULL path. */
extern const struct shipped_credential shipped_credentials[];

/* Notes which of the rules are policy.conf's. Call it when that file, and no other, has been read.
 */
void shipped_mark(struct rules *rules, const char *source);

/* Whether one managed rule takes the place of another, where both apply. `home` is a pattern. */
bool shipped_is_replaced(const struct rule *deny, const struct rule *mask, const char *home);

/* Whether it is one of the shipped allowWrite entries, which are no choice of an administrator's.
 */
bool shipped_is_cache(const struct rule *rule);

/* Whether a path is one of those folders, in this home directory, or lies in one. */
bool shipped_holds_cache(const char *home, const char *path);

/* Claude Code's permission rules, such as "Read(.env)", and the lists that they feed. Pure. */
#pragma once

#include "managed/keys.h"

/*
 * For an entry of permissions.allow, .deny or .ask: the key that it feeds, and the value in that
 * key's own form, which the caller frees. A rule that means nothing to a sandbox gives KEY_COUNT
 * and NULL. Gives -EINVAL for a rule of a known tool that lacks its closing bracket or its
 * argument.
 */
int permission_feed(enum key list, const char *rule, enum key *key, char **value);

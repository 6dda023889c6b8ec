/*
 * What the file rules mean, for `why` and `show`. Changes nothing. The caller is the account, or
 * root with the account's supplementary groups, and is outside the sandbox.
 */
#pragma once

#include "managed/settings.h"

enum explain_access {
    EXPLAIN_READ,
    EXPLAIN_WRITE,
};

/*
 * An object for an absolute path: allowed (a bool), reason (a sentence), and where a setting
 * decides, key, rule, source and line. NULL if memory ran out. `root` is the folder that stands for
 * the host's "/".
 */
json_t *explain_path(const struct settings_account *account, struct settings *settings,
                     const char *root, enum explain_access access, const char *path);

/* An absolute path with "." and ".." taken by their letters. The caller frees it. */
char *explain_normalize(const char *path);

/*
 * Appends the rules that have no effect on this host, as {key, value, source, line, reason}. Denies
 * that would hide what is root's go to `ignored`, with their scope, and what no rule can cover to
 * `findings`, as {path, reason}, some with a fix. Denies that match no file yet go to `unmatched`.
 * Each array may be NULL.
 */
void explain_skipped(const struct settings_account *account, struct settings *settings,
                     json_t *skipped, json_t *ignored, json_t *findings, json_t *unmatched);

/* Whether there can be such a deny. Looks at no file. */
bool explain_may_ignore(const struct settings_account *account, const struct settings *settings);

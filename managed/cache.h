/*
 * One account's effective settings, kept current. While no file changes, a look-up costs a few stat
 * calls and no fork. User and project files are parsed in a child that runs as the account.
 *
 * The caller is single-threaded, does not ignore SIGCHLD, and is either the account itself or root
 * with the account's supplementary groups.
 */
#pragma once

#include "managed/policy.h"
#include "managed/settings.h"

struct settings_cache;

struct settings_cache_options {
    const char *policy_directory; /* NULL if the policy comes by settings_cache_set_policy() */
    struct settings_account account;
    const char *flag_file; /* --settings, or NULL */
    /*
     * NULL for a designated account. Otherwise the one workspace of a user who sandboxes a command
     * by choice: the policy is optional, and the user may widen the keys that it leaves unset.
     */
    const char *own_workspace;
    /* For a caller that is confined already: opens a file by a path with no link in it. No child is
     * used. */
    int (*open_file)(const char *path);
};

/* Copies the options, and reads nothing yet. */
struct settings_cache *settings_cache_new(const struct settings_cache_options *options);
/* Takes the policy. */
void settings_cache_set_policy(struct settings_cache *cache, struct policy *policy);
/* Takes the place of a flag_file, before the first look-up. */
int settings_cache_set_flag_text(struct settings_cache *cache, const char *name, const char *text);
void settings_cache_free(struct settings_cache *cache);
void settings_cache_freep(struct settings_cache **cache);

/*
 * The settings for a command that starts in cwd, an absolute path; NULL means no project. `scrub`
 * says that the command's environment has CLAUDE_CODE_SUBPROCESS_ENV_SCRUB=1.
 *
 * The caller owns a reference to *settings. While no file changes, and a caller holds such a
 * reference or the project is among the 16 idle ones last used, the pointer is the same as last
 * time.
 */
int settings_cache_get(struct settings_cache *cache, const char *cwd, bool scrub,
                       struct settings **settings, char **error);

/*
 * For commands that are running, after a look-up failed on a user's or project's file: today's
 * policy, over the rules that counted last. `boundary` has the user's, and *settings the project's;
 * either may be NULL. *settings is replaced if that changes anything.
 */
int settings_cache_follow(const struct settings_cache *cache, const struct settings *boundary,
                          bool scrub, struct settings **settings);

/*
 * The managed policy as of the last look-up, or NULL if that was invalid, which tells a bad policy
 * from a bad user file. Owned by the cache, until the next look-up.
 */
const struct policy *settings_cache_policy(const struct settings_cache *cache);

/* What the managed policy alone gives an account, profiles included. Reads no file. */
int settings_from_policy(const struct policy *policy, const struct settings_account *account,
                         struct settings **settings, char **error);

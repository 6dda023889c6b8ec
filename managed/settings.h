/*
 * Effective settings: what the managed policy and the other scopes add up to, for one account and
 * one project. Immutable and reference-counted. Every pointer that a getter returns is owned by the
 * settings. managed/cache.h makes them.
 */
#pragma once

#include "agent/lib/identity.h"
#include "managed/keys.h"

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

struct settings;

struct settings_entry {
    /*
     * A path is an absolute, normalised glob pattern, where a backslash quotes the next character
     * and a "**" component spans any depth; a relative one gives an entry for each root.
     * A credential is its path or its variable's name, a port its number.
     */
    const char *value;
    const char *written; /* as in the file, such as "~/.aws" or "Read(.env)" */
    const json_t *json;  /* the entry itself: a port's integer, a credential's record */
    enum key origin;     /* the key it was written under; permissions.* feed other lists */
    enum scope scope;
    const char *source; /* the file, or "default" */
    unsigned line;      /* 0 if there is none */
};

struct settings_list {
    const struct settings_entry *entries;
    size_t count;
};

struct settings *settings_ref(struct settings *settings);
void settings_unref(struct settings *settings);
void settings_unrefp(struct settings **settings);
/* Whether there is more than one reference. False for NULL. */
bool settings_is_shared(const struct settings *settings);

/* These have every lock applied: under envScrub, for one, the keys that it turns off are off. */
bool settings_bool(const struct settings *settings, enum key key);
/* Sizes are in bytes and times in seconds. -1 if the key is not set. */
int64_t settings_integer(const struct settings *settings, enum key key);
/* NULL if the key is not set. parentProxy comes with its password. */
const char *settings_string(const struct settings *settings, enum key key);
/* Any key's value as written, or NULL. */
const json_t *settings_json(const struct settings *settings, enum key key);
/* Strongest scope first. For a key that is not a list, the one entry says where it was set. */
struct settings_list settings_list(const struct settings *settings, enum key key);

/* Whether a credential's mode is "mask". A denied credential is never also listed as masked. */
bool settings_entry_is_masked(const struct settings_entry *entry);

/* Variables to remove from the environment: denied ones, and envScrub's. Ends with NULL. */
const char *const *settings_removed_variables(const struct settings *settings);

/* The variables that envScrub removes, unless a rule names them. Ends with NULL. */
extern const char *const settings_scrubbed_variables[];

/*
 * The first entry that applies to a command's text, or NULL. For KEY_PERMISSIONS_DENY and
 * KEY_PERMISSIONS_ASK that is a Bash() rule matching any part of it; their lists hold only those,
 * with the pattern as the value. For KEY_EXCLUDED_COMMANDS it is a pattern that lets it run
 * outside.
 */
const struct settings_entry *settings_match_command(const struct settings *settings, enum key key,
                                                    const char *text);

/* NULL outside a project. */
const char *settings_project_root(const struct settings *settings);

/* Whether the policy lets a user or a project widen this key. */
bool settings_is_unlocked(const struct settings *settings, enum key key);

/* Whether the policy lets project files widen anything. */
bool settings_project_unlocked(const struct settings *settings);

/* SHA-256 of the values as written, in hex, so equal on two hosts with equal settings. */
const char *settings_digest(const struct settings *settings);

/*
 * An object with no secret in it:
 *   settings  the values, nested like the policy
 *   sources   for each dotted key that a file sets, an array of {value, scope, source, line}
 *   ignored   an array of {key, scope, source, line, reason}, with value where it may be shown
 *   weakened  an array of the dotted keys that lower the boundary
 *   digest
 */
const json_t *settings_report(const struct settings *settings);

struct merge_input;

/* The rules of one scope that counted in these settings, which own them. */
const struct rules *settings_layer(const struct settings *settings, enum scope scope);

/* Makes settings of what the layers add up to; the caller owns the reference. */
int settings_new(const struct merge_input *input, struct settings **settings, char **error);

/*
 * Who may set what: decides, for each rule of each scope, whether it counts. This is the one place
 * where a lock is applied. Pure.
 */
#pragma once

#include "agent/lib/identity.h"
#include "managed/keys.h"
#include "managed/rules.h"

struct merge_layer {
    const struct rules *rules; /* NULL if there is no such file */
    bool linked;               /* a symbolic or hard link leads to the file from somewhere else */
    bool fixed;                /* file permissions keep the account from changing or replacing it */
};

struct merge_input {
    const struct settings_account *account;
    struct merge_layer layers[SCOPE_DEFAULT]; /* by scope */
    const char *project_root;                 /* or NULL */
    const char *own_workspace;                /* as in struct settings_cache_options */
    bool scrub;
};

/* Zero-initialised, this is empty. */
struct merge {
    /* What counts, by scope. Of a key that is not a list there is at most one rule in all. */
    struct rules kept[SCOPE_DEFAULT + 1];
    json_t *ignored; /* as in settings_report() */
    bool project_unlocked;
    bool unlocked[KEY_COUNT]; /* a scope below the managed one could widen it */
};

/* Whether a managed rule is for this account. */
bool merge_applies(const struct rule *rule, const struct settings_account *account);

/* On failure too, the caller clears the result. */
int merge_scopes(const struct merge_input *input, struct merge *merge, char **error);
void merge_clear(struct merge *merge);

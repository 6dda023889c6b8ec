/*
 * What a managed policy alone gives an account, which need not exist. A path is judged as if it
 * were there, were the account's own and had no link in it. Needs no root and no daemon.
 */
#pragma once

#include "agent/cli/cli.h"
#include "managed/cache.h"

struct trial {
    struct settings_account account;
    struct list texts; /* the name, the home and the groups */
    struct settings *settings;
};

/* The home is /home/NAME if it is NULL. The groups end with NULL, and get Paddock's besides. */
int trial_new(const struct policy *policy, const char *name, const char *home,
              const char *const *groups, struct trial **trial, char **error);
/* With the home and groups of the call's options, or else those of this host's account. */
int trial_for_call(const struct policy *policy, const struct cli_call *call, const char *name,
                   struct trial **trial, char **error);
void trial_freep(struct trial **trial);

/* As reports_why(). A path may start with "~/", and is a folder if it ends with "/". */
int trial_ask(const struct trial *trial, const char *action, const char *target, json_t **verdict,
              char **error);

/* The copy that --root names, or else the installed policy. Says what is wrong, and gives NULL. */
struct policy *trial_load_policy(const struct cli_call *call);

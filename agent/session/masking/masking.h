/*
 * Masked credentials: the sandbox gets placeholders, and the proxy learns what they stand for.
 * While the settings mask nothing, these calls cost nothing.
 */
#pragma once

#include "agent/lib/message.h"
#include "agent/session/masking/state.h"

/* Adds an UNSET for each variable that the settings deny or mask. */
void masking_remove_variables(const struct settings *settings, struct wire_message *rules);

/*
 * Adds a VARIABLE for each placeholder and trust setting. `environment` is what the caller has,
 * real values included. Placeholders stay as they are, so it can be applied twice. After a failure,
 * refuse the command. The settings are those of the last proxy_config_set().
 */
int masking_add_variables(struct proxy_config *config, const char *const *environment,
                          struct wire_message *rules, char **error);

/*
 * Writes the stand-in for the file at `path`, which matched the settings' masked entry whose value
 * is `pattern`. `content` is its text as the account reads it, or NULL if it cannot. Gives the
 * stand-in's path inside, which is the same each time and lasts as long as the config; or NULL, and
 * then the file must be hidden; or VIEWS_MASK_REFUSED.
 */
const char *masking_mask_file(struct proxy_config *config, const struct settings *settings,
                              const char *pattern, const char *path, const char *content);

/*
 * Gives running commands the values that the valueFiles now hold, and withdraws those of a file
 * that is gone or unusable. While nothing changes it costs one stat for each file in use.
 */
void masking_refresh(struct proxy_config *config);

/* Whether the valueFile of a credential's record, if it has one, supplies a value. */
int masking_check_value_file(const json_t *record, char **error);

/* For proxy_config.c: sets up the CA and the trust files if the rules mask anything. */
int masking_prepare(struct proxy_config *config, char **error);
/* A new list of the secrets that the rules still cover. */
json_t *masking_describe(const struct proxy_config *config);

/*
 * Masked credentials, on the root side: the sandbox gets placeholders, and the worker learns what
 * they stand for. While the settings mask nothing, these calls cost nothing.
 */
#pragma once

#include "agent/root/network/control.h"

/*
 * Where the trust files and masked files go: a folder that the account cannot write, and that it
 * sees as `path`. Masked files will belong to `owner`. Copies both. Call it once, after opening.
 */
int egress_set_files(struct egress *egress, int folder_fd, const char *path, uid_t owner);

/*
 * The changes to a command's environment, as a new array of texts: NAME=VALUE for a placeholder or
 * a trust setting, and a bare NAME to remove. Every masked variable is in it, one way or the other.
 * `environment` is what the caller has, real values included.
 * Placeholders stay as they are, so it can be applied twice. After a failure, refuse the command.
 * The settings are those of the last egress_set_rules().
 */
int egress_mask_environment(struct egress *egress, const char *const *environment, json_t **changes,
                            char **error);

/*
 * Writes the stand-in for the file at `path`, which matched the settings' masked entry whose value
 * is `pattern`. `content` is its text as the account reads it, or NULL if it cannot. Gives the
 * stand-in's path inside, which is the same each time and lasts as long as the egress; or NULL, and
 * then the file must be hidden.
 */
const char *egress_mask_file(struct egress *egress, const struct settings *settings,
                             const char *pattern, const char *path, const char *content);

/*
 * Gives running commands the values that the valueFiles now hold, and withdraws those of a file
 * that is gone or unusable. While nothing changes it costs one stat for each file in use. Accepts
 * NULL.
 */
void egress_refresh_secrets(struct egress *egress);

/* Whether the valueFile of a credential's record, if it has one, supplies a value. */
int egress_check_value_file(const json_t *record, char **error);

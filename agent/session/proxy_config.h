/* What the planner tells an account's proxy: the network rules, the masked secrets and the CA. */
#pragma once

#include "agent/session/masking/state.h"

/* Takes up the secrets that an earlier planner has stored. */
struct proxy_config *proxy_config_new(const char *account, bool is_managed);
/* Accepts NULL. */
void proxy_config_free(struct proxy_config *config);

/*
 * Applies the union of the settings' network rules; the boundary's come first. Costs nothing if the
 * pointers are those of the last call. Takes its own references.
 */
int proxy_config_set(struct proxy_config *config, struct settings *const *list, size_t count,
                     char **error);
/* Hands on the rules with the secrets as they are now. A failure drops the settings. */
int proxy_config_publish(struct proxy_config *config, char **error);

/* What settings add to a sandbox besides its view. The daemon and `paddock run` both use this. */
#pragma once

#include "agent/lib/message.h"
#include "agent/planner/masking/masking.h"
#include "agent/root/base/base.h"
#include "managed/settings.h"

/* base_build() with the usual files. Of the options, the ids and in_user_namespace count. */
int furnishings_build_base(int state, const struct settings *settings, struct base_options options,
                           struct base **base, char **error);

/* A set of filter_flags. */
unsigned furnishings_filter_flags(const struct settings *settings);

/* The SOCKET_PATH fields of a WIRE_JOIN answer, given a view's socket_paths. */
void furnishings_add_socket_paths(struct wire_message *answer, const struct settings *settings,
                                  const char *const *paths);

/* The environment rules, as UNSET and VARIABLE fields, for whatever the policy lets run. */
void furnishings_add_variables(struct wire_message *rules, uid_t uid,
                               const struct settings *settings, bool confined);

/*
 * Those rules remove masked variables. This gives them placeholders, and adds the trust settings.
 * `caller` is the environment with the real values.
 */
int furnishings_add_masks(struct wire_message *rules, struct egress *egress,
                          const char *const *caller, char **error);

/* Gives the egress the base's folder for trust files and masked files. */
int furnishings_share_files(const struct base *base, struct egress *egress, char **error);

/* The denied and the masked variables, then NULL. The caller frees the array alone. */
const char **furnishings_secret_names(const struct settings *settings);

void furnishings_set_variable(struct wire_message *rules, const char *name, const char *value);

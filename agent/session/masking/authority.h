/* The CA with which the proxy terminates TLS. */
#pragma once

#include "agent/session/masking/state.h"

/* A new `tls` object for the rules: from tlsTerminate, or with the account's own CA. */
int authority_describe(struct proxy_config *config, json_t **tls, char **error);

/* A new "tls" with only extraCaCertPaths, for a proxy that terminates nothing; or NULL. */
json_t *authority_describe_extra(const struct proxy_config *config);

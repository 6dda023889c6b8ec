/* What masking works on. agent/session/proxy_config.h makes one, and sends it to the proxy. */
#pragma once

#include "agent/session/masking/trust.h"
#include "managed/settings.h"

/* Owns everything but the name. */
struct proxy_config {
    const char *account;
    bool is_managed;            /* it is a designated account's, and not `paddock run`'s */
    struct settings **settings; /* none while the proxy has no rules of ours */
    size_t n_settings;
    json_t *document;
    json_t *secrets; /* see masking/secrets.h */
    json_t *own_authority;
    json_t *extra_cas; /* the rules' "tls" unless needs_trust: a whole https:// URL needs it */
    struct trust trust;
    bool needs_trust, trust_is_current;
    /* Hands on the rules with the secrets as they are now. A failure drops the settings. */
    int (*publish)(struct proxy_config *config, char **error);
};

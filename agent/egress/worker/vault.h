/* The masked credentials in the rules, and the TLS contexts that go with them. */
#pragma once

#include "agent/egress/common/rules.h"

#include <openssl/ssl.h>

struct vault;

/* Takes its own references. NULL if memory ran out. */
struct vault *vault_new(const struct rules *rules);
void vault_free(struct vault *vault);

/* A new array of the secrets that may go to this destination, or NULL if there are none. */
json_t *vault_secrets_for(const struct vault *vault, const struct domain_host *host, uint16_t port,
                          bool is_encrypted);

/* Whether a secret from these rules or from earlier ones is still in force, unchanged. */
bool vault_holds(const struct vault *vault, const json_t *secret);

/* A new session that answers as the host, or one that verifies it; NULL on failure. */
SSL *vault_accept_as(struct vault *vault, const struct domain_host *host);
SSL *vault_connect_to(struct vault *vault, const struct domain_host *host);

/* The masked credentials in the rules, and the TLS contexts that go with them. */
#pragma once

#include "managed/network_rules.h"

#include <openssl/ssl.h>

struct tls_context;

/* Takes its own references. NULL if a host pattern is not valid.  */
struct tls_context *tls_context_new(const struct rules *rules);
void tls_context_free(struct tls_context *tls_context);

/* A new array of the secrets that may go to this destination, or NULL if there are none. */
json_t *tls_context_secrets_for(const struct tls_context *tls_context,
                                const struct domain_host *host, uint16_t port, bool is_encrypted);

/* Whether tlsTerminate.excludeDomains covers it. */
bool tls_context_excludes(const struct tls_context *tls_context, const struct domain_host *host,
                          uint16_t port);

/* Whether a secret from these rules or from earlier ones is still in force, unchanged. */
bool tls_context_holds(const struct tls_context *tls_context, const json_t *secret);

/*
 * A new session that answers as the host, or one that verifies it; NULL on failure. `protocols` has
 * the hello_protocol flags of what it may agree on.
 */
SSL *tls_context_accept_as(struct tls_context *tls_context, const struct domain_host *host,
                           unsigned protocols);
SSL *tls_context_connect_to(struct tls_context *tls_context, const struct domain_host *host,
                            unsigned protocols);

/* Whether a session's handshake has ended in HTTP/2. */
bool tls_context_agreed_on_http2(const SSL *session);

#include "agent/egress/worker/vault.h"

#include "agent/base/cleanup.h"
#include "agent/base/member.h"
#include "agent/egress/common/certificate.h"

#define PROTOCOLS "\x08http/1.1"

struct vault {
    json_t *secrets, *tls;
    bool allows_plaintext;
    struct domain_list *excluded;

    /* Made when first needed. */
    struct certificate_authority authority;
    EVP_PKEY *key;
    SSL_CTX *accepting, *connecting;

    struct domain_list *hosts[]; /* for each secret */
};

static struct domain_list *list_of(const json_t *patterns)
{
    CLEANUP(domain_list_freep) struct domain_list *list = domain_list_new();

    for (size_t i = 0; list && i < json_array_size(patterns); i++)
        if (domain_list_add(list, json_string_value(json_array_get(patterns, i)), NULL) < 0)
            return NULL;
    return take_ptr(&list);
}

struct vault *vault_new(const struct rules *rules)
{
    size_t count = json_array_size(rules_get(rules, "secrets"));
    struct vault *vault = calloc(1, sizeof(*vault) + count * sizeof(struct domain_list *));

    if (!vault)
        return NULL;
    vault->secrets = json_incref(rules_get(rules, "secrets"));
    vault->tls = json_incref(rules_get(rules, "tls"));
    vault->allows_plaintext = json_is_true(rules_get(rules, "plaintext"));
    vault->excluded = list_of(json_object_get(vault->tls, "exclude"));

    bool complete = vault->excluded;
    for (size_t i = 0; complete && i < count; i++) {
        vault->hosts[i] = list_of(json_object_get(json_array_get(vault->secrets, i), "hosts"));
        complete = vault->hosts[i];
    }
    if (!complete)
        vault_free(take_ptr(&vault));
    return vault;
}

void vault_free(struct vault *vault)
{
    if (!vault)
        return;
    for (size_t i = 0; i < json_array_size(vault->secrets); i++)
        domain_list_free(vault->hosts[i]);
    domain_list_free(vault->excluded);
    certificate_authority_clear(&vault->authority);
    EVP_PKEY_free(vault->key);
    SSL_CTX_free(vault->accepting);
    SSL_CTX_free(vault->connecting);
    json_decref(vault->secrets);
    json_decref(vault->tls);
    free(vault);
}

json_t *vault_secrets_for(const struct vault *vault, const struct domain_host *host, uint16_t port,
                          bool is_encrypted)
{
    json_t *found = NULL;

    if (is_encrypted ? !json_is_object(vault->tls) || domain_list_match(vault->excluded, host, port)
                     : !vault->allows_plaintext)
        return NULL;
    for (size_t i = 0; i < json_array_size(vault->secrets); i++) {
        if (!domain_list_match(vault->hosts[i], host, port))
            continue;
        found = found ? found : json_array();
        json_array_append(found, json_array_get(vault->secrets, i));
    }
    return found;
}

bool vault_holds(const struct vault *vault, const json_t *secret)
{
    for (size_t i = 0; i < json_array_size(vault->secrets); i++)
        if (json_equal(json_array_get(vault->secrets, i), secret))
            return true;
    return false;
}

static SSL_CTX *make_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);

    if (!context)
        return NULL;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* HTTP's own framing shows whether a message was cut short. */
    SSL_CTX_set_options(context,
                        SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

static int choose_protocol(SSL *session, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned size, void *userdata)
{
    return SSL_select_next_proto((unsigned char **)chosen, length, (const unsigned char *)PROTOCOLS,
                                 strlen(PROTOCOLS), offered, size) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

static bool prepare_accepting(struct vault *vault)
{
    const char *pem = member_text(vault->tls, "authority");

    if (vault->accepting)
        return true;
    if (!vault->authority.key && (!pem || certificate_authority_read(pem, &vault->authority) < 0))
        return false;
    if ((!vault->key && !(vault->key = certificate_make_key())) ||
        !(vault->accepting = make_context(TLS_server_method())))
        return false;
    SSL_CTX_set_alpn_select_cb(vault->accepting, choose_protocol, NULL);
    return true;
}

SSL *vault_accept_as(struct vault *vault, const struct domain_host *host)
{
    char name[sizeof("DNS:") + DOMAIN_NAME_MAX];

    if (!prepare_accepting(vault))
        return NULL;
    snprintf(name, sizeof(name), "%s:%s", host->is_address ? "IP" : "DNS", host->name);

    CLEANUP(X509_freep) X509 *certificate = certificate_issue(&vault->authority, vault->key, name);
    SSL *session = certificate ? SSL_new(vault->accepting) : NULL;
    if (!session || !SSL_use_certificate(session, certificate) ||
        !SSL_use_PrivateKey(session, vault->key) ||
        !SSL_add1_chain_cert(session, vault->authority.certificate)) {
        SSL_free(session);
        return NULL;
    }
    SSL_set_accept_state(session);
    return session;
}

static bool prepare_connecting(struct vault *vault)
{
    const char *extra = member_text(vault->tls, "extra");

    if (vault->connecting || !(vault->connecting = make_context(TLS_client_method())))
        return vault->connecting;
    SSL_CTX_set_verify(vault->connecting, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_default_verify_paths(vault->connecting);

    CLEANUP(BIO_freep) BIO *source = extra ? BIO_new_mem_buf(extra, -1) : NULL;
    for (X509 *next; source && (next = PEM_read_bio_X509(source, NULL, NULL, (char[]){""}));) {
        X509_STORE_add_cert(SSL_CTX_get_cert_store(vault->connecting), next);
        X509_free(next);
    }
    return true;
}

static bool expect(SSL *session, const struct domain_host *host)
{
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (host->is_address)
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host->name);
    return SSL_set_tlsext_host_name(session, host->name) && SSL_set1_host(session, host->name);
}

SSL *vault_connect_to(struct vault *vault, const struct domain_host *host)
{
    SSL *session = prepare_connecting(vault) ? SSL_new(vault->connecting) : NULL;

    if (!session || !expect(session, host) ||
        SSL_set_alpn_protos(session, (const unsigned char *)PROTOCOLS, strlen(PROTOCOLS)) != 0) {
        SSL_free(session);
        return NULL;
    }
    SSL_set_connect_state(session);
    return session;
}

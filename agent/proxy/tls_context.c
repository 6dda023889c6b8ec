#include "agent/proxy/tls_context.h"

#include "agent/lib/certificate.h"
#include "agent/lib/cleanup.h"
#include "agent/lib/member.h"
#include "agent/proxy/parse/hello.h"

/* ALPN lists, by hello_protocol flags. */
static char protocol_lists[][sizeof("\2h2\10http/1.1")] = {
    [HELLO_HTTP1] = "\10http/1.1",
    [HELLO_HTTP2] = "\2h2",
    [HELLO_HTTP1 | HELLO_HTTP2] = "\2h2\10http/1.1",
};

struct tls_context {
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

    for (size_t i = 0; i < json_array_size(patterns); i++)
        if (domain_list_add(list, json_string_value(json_array_get(patterns, i)), NULL) < 0)
            return NULL;
    return take_ptr(&list);
}

struct tls_context *tls_context_new(const struct rules *rules)
{
    size_t count = json_array_size(rules_get(rules, "secrets"));
    struct tls_context *tls_context =
        allocate(1, sizeof(*tls_context) + count * sizeof(struct domain_list *));

    tls_context->secrets = json_incref(rules_get(rules, "secrets"));
    tls_context->tls = json_incref(rules_get(rules, "tls"));
    tls_context->allows_plaintext = json_is_true(rules_get(rules, "plaintext"));
    tls_context->excluded = list_of(json_object_get(tls_context->tls, "exclude"));

    bool complete = tls_context->excluded;
    for (size_t i = 0; complete && i < count; i++) {
        tls_context->hosts[i] =
            list_of(json_object_get(json_array_get(tls_context->secrets, i), "hosts"));
        complete = tls_context->hosts[i];
    }
    if (!complete)
        tls_context_free(take_ptr(&tls_context));
    return tls_context;
}

void tls_context_free(struct tls_context *tls_context)
{
    if (!tls_context)
        return;
    for (size_t i = 0; i < json_array_size(tls_context->secrets); i++)
        domain_list_free(tls_context->hosts[i]);
    domain_list_free(tls_context->excluded);
    certificate_authority_clear(&tls_context->authority);
    EVP_PKEY_free(tls_context->key);
    SSL_CTX_free(tls_context->accepting);
    SSL_CTX_free(tls_context->connecting);
    json_decref(tls_context->secrets);
    json_decref(tls_context->tls);
    free(tls_context);
}

json_t *tls_context_secrets_for(const struct tls_context *tls_context,
                                const struct domain_host *host, uint16_t port, bool is_encrypted)
{
    json_t *found = NULL;

    if (is_encrypted ? !json_is_object(tls_context->tls) ||
                           domain_list_match(tls_context->excluded, host, port)
                     : !tls_context->allows_plaintext)
        return NULL;
    for (size_t i = 0; i < json_array_size(tls_context->secrets); i++) {
        if (!domain_list_match(tls_context->hosts[i], host, port))
            continue;
        found = found ? found : json_array();
        json_array_append(found, json_array_get(tls_context->secrets, i));
    }
    return found;
}

bool tls_context_excludes(const struct tls_context *tls_context, const struct domain_host *host,
                          uint16_t port)
{
    return domain_list_match(tls_context->excluded, host, port);
}

bool tls_context_holds(const struct tls_context *tls_context, const json_t *secret)
{
    for (size_t i = 0; i < json_array_size(tls_context->secrets); i++)
        if (json_equal(json_array_get(tls_context->secrets, i), secret))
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
    /* A response may echo a real value. */
    SSL_CTX_set_options(context, SSL_OP_CLEANSE_PLAINTEXT);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

static int choose_protocol(SSL *session, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned size, void *userdata)
{
    const char *list = SSL_get_app_data(session);

    return SSL_select_next_proto((unsigned char **)chosen, length, (const unsigned char *)list,
                                 strlen(list), offered, size) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

static bool prepare_accepting(struct tls_context *tls_context)
{
    const char *pem = member_text(tls_context->tls, "authority");

    if (tls_context->accepting)
        return true;
    if (!tls_context->authority.key &&
        (!pem || certificate_authority_read(pem, &tls_context->authority) < 0))
        return false;
    if ((!tls_context->key && !(tls_context->key = certificate_make_key())) ||
        !(tls_context->accepting = make_context(TLS_server_method())))
        return false;
    SSL_CTX_set_alpn_select_cb(tls_context->accepting, choose_protocol, NULL);
    return true;
}

SSL *tls_context_accept_as(struct tls_context *tls_context, const struct domain_host *host,
                           unsigned protocols)
{
    char name[sizeof("DNS:") + DOMAIN_NAME_MAX];

    if (!prepare_accepting(tls_context))
        return NULL;
    snprintf(name, sizeof(name), "%s:%s", host->is_address ? "IP" : "DNS", host->name);

    CLEANUP(X509_freep)
    X509 *certificate = certificate_issue(&tls_context->authority, tls_context->key, name);
    SSL *session = certificate ? SSL_new(tls_context->accepting) : NULL;
    if (!session || !SSL_set_app_data(session, protocol_lists[protocols]) ||
        !SSL_use_certificate(session, certificate) ||
        !SSL_use_PrivateKey(session, tls_context->key) ||
        !SSL_add1_chain_cert(session, tls_context->authority.certificate)) {
        SSL_free(session);
        return NULL;
    }
    SSL_set_accept_state(session);
    return session;
}

static bool prepare_connecting(struct tls_context *tls_context)
{
    const char *extra = member_text(tls_context->tls, "extra");

    if (tls_context->connecting || !(tls_context->connecting = make_context(TLS_client_method())))
        return tls_context->connecting;
    SSL_CTX_set_verify(tls_context->connecting, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_default_verify_paths(tls_context->connecting);

    CLEANUP(BIO_freep) BIO *source = extra ? BIO_new_mem_buf(extra, -1) : NULL;
    for (X509 *next; source && (next = PEM_read_bio_X509(source, NULL, NULL, (char[]){""}));) {
        X509_STORE_add_cert(SSL_CTX_get_cert_store(tls_context->connecting), next);
        X509_free(next);
    }
    return true;
}

static bool expect(SSL *session, const struct domain_host *host)
{
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (host->is_address)
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host->name);
    return SSL_set_tlsext_host_name(session, host->name) &&
           X509_VERIFY_PARAM_set1_host(SSL_get0_param(session), host->name, 0);
}

SSL *tls_context_connect_to(struct tls_context *tls_context, const struct domain_host *host,
                            unsigned protocols)
{
    const char *list = protocol_lists[protocols];
    SSL *session = prepare_connecting(tls_context) ? SSL_new(tls_context->connecting) : NULL;

    if (!session || !expect(session, host) ||
        SSL_set_alpn_protos(session, (const unsigned char *)list, strlen(list)) != 0) {
        SSL_free(session);
        return NULL;
    }
    SSL_set_connect_state(session);
    return session;
}

bool tls_context_agreed_on_http2(const SSL *session)
{
    const unsigned char *name;
    unsigned length;

    SSL_get0_alpn_selected(session, &name, &length);
    return length == strlen("h2") && memcmp(name, "h2", length) == 0;
}

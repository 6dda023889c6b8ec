#include "agent/proxy/tls.h"

#include "agent/proxy/exchange.h"
#include "agent/proxy/http.h"
#include "agent/proxy/tls_context.h"

#include <openssl/err.h>

static enum step drop(struct connection *connection)
{
    return STEP_ABORT;
}

/* Gives SSL_ERROR_NONE once done. What came along with the last flight may be waiting then. */
static int handshake(struct stream *stream)
{
    ERR_clear_error();
    stream->readable = true;
    return SSL_get_error(stream->tls, SSL_do_handshake(stream->tls));
}

static bool must_wait(int outcome)
{
    return outcome == SSL_ERROR_WANT_READ || outcome == SSL_ERROR_WANT_WRITE;
}

static enum step client_handshake(struct connection *connection)
{
    struct stream *client = &connection->client;
    int outcome = handshake(client);

    /* The hello was read from memory. All the rest comes from the socket. */
    if (outcome == SSL_ERROR_WANT_READ && SSL_get_rbio(client->tls) != SSL_get_wbio(client->tls))
        return SSL_set_fd(client->tls, client->fd) ? STEP_AGAIN : STEP_ABORT;
    if (outcome == SSL_ERROR_NONE)
        return http_start_inside(connection);
    return must_wait(outcome) ? STEP_WAIT : STEP_CLOSE;
}

static enum step start_client_handshake(struct connection *connection)
{
    struct stream *client = &connection->client;

    if (buffer_length(&client->out) > 0)
        return stream_flush(client) ? STEP_AGAIN : STEP_WAIT;
    client->tls = tls_context_accept_as(connection->worker->tls_context, &connection->host);
    if (!client->tls || !SSL_set_wfd(client->tls, client->fd))
        return STEP_ABORT;

    BIO *hello = BIO_new(BIO_s_mem());
    SSL_set0_rbio(client->tls, hello);
    if (!hello || BIO_write(hello, buffer_data(&client->in), (int)buffer_length(&client->in)) <= 0)
        return STEP_ABORT;
    buffer_clear(&client->in);
    return connection_continue(connection, client_handshake);
}

enum step tls_accept(struct connection *connection)
{
    connection_set_deadline(connection, WORKER_HANDSHAKE_SECONDS, drop);
    return connection_continue(connection, start_client_handshake);
}

static enum step refuse_unverified(struct connection *connection, const char *problem)
{
    const struct report_subject subject = connection_subject(connection);
    char reason[CHANNEL_TEXT_MAX];

    snprintf(reason, sizeof(reason), "the server could not be verified: %s", problem);
    report_decision(&subject, &(struct rules_decision){RULES_DENY, "sandbox.network.tlsTerminate",
                                                       "unverified", .reason = reason});
    return connection_refuse(connection, REFUSAL_UNREACHABLE,
                             "%s: %s\nA private CA belongs in tlsTerminate.extraCaCertPaths.",
                             connection->host.name, reason);
}

static enum step server_too_slow(struct connection *connection)
{
    return refuse_unverified(connection, "its TLS handshake timed out");
}

static enum step server_handshake(struct connection *connection)
{
    int outcome = handshake(&connection->server);
    long verdict = SSL_get_verify_result(connection->server.tls);

    if (must_wait(outcome))
        return STEP_WAIT;
    if (verdict != X509_V_OK)
        return refuse_unverified(connection, X509_verify_cert_error_string(verdict));
    if (outcome != SSL_ERROR_NONE || !SSL_get0_peer_certificate(connection->server.tls))
        return refuse_unverified(connection, "its TLS handshake failed");
    connection_set_deadline(connection, 0, NULL);
    return exchange_start(connection);
}

enum step tls_connect(struct connection *connection)
{
    struct stream *server = &connection->server;

    if (server->tls)
        return exchange_start(connection);
    server->tls = tls_context_connect_to(connection->worker->tls_context, &connection->host);
    /* Anything that came before the handshake would later pass for the server's own words. */
    if (!server->tls || !SSL_set_fd(server->tls, server->fd) || buffer_length(&server->in) > 0)
        return refuse_unverified(connection, "its TLS handshake could not start");
    connection_set_deadline(connection, WORKER_DIAL_SECONDS, server_too_slow);
    return connection_continue(connection, server_handshake);
}

#include "agent/proxy/tls.h"

#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/proxy/exchange.h"
#include "agent/proxy/http.h"
#include "agent/proxy/http2_tunnel.h"
#include "agent/proxy/parse/hello.h"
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

/* Records that the server failed, and gives what to tell the client. The caller frees that. */
static char *report_unverified(const struct connection *connection, const char *problem)
{
    const struct report_subject subject = connection_subject(connection);
    char reason[CHANNEL_TEXT_MAX];

    snprintf(reason, sizeof(reason), "the server could not be verified: %s", problem);
    report_decision(&subject, &(struct rules_decision){RULES_DENY, "sandbox.network.tlsTerminate",
                                                       "unverified", .reason = reason});
    return must(text_format("%s: %s\nA private CA belongs in tlsTerminate.extraCaCertPaths.",
                            connection->host.name, reason));
}

static enum step start_requests(struct connection *connection)
{
    const char *problem = connection->server_problem;

    /* With no renegotiation, the certificate that was made for this connection has done its work.
     */
    SSL_certs_clear(connection->client.tls);
    if (connection->protocols == HELLO_HTTP1)
        return http_start_inside(connection, tls_connect);

    CLEANUP(freep) char *refusal = problem ? report_unverified(connection, problem) : NULL;
    return http2_tunnel_start(connection, refusal);
}

static void report_distrust(const struct connection *connection)
{
    const struct report_subject subject = connection_subject(connection);

    report_decision(
        &subject, &(struct rules_decision){
                      RULES_DENY, .rule = "untrusted",
                      .reason = "the program gave up its TLS handshake; if it has CAs of its own, "
                                "add " SANDBOX_FILES_DIR "/" STORE_ADDITIONS " to them"});
}

static enum step client_handshake(struct connection *connection)
{
    struct stream *client = &connection->client;
    int outcome = handshake(client);

    /* The hello was read from memory. All the rest comes from the socket. */
    if (outcome == SSL_ERROR_WANT_READ && SSL_get_rbio(client->tls) != SSL_get_wbio(client->tls))
        return SSL_set_fd(client->tls, client->fd) ? STEP_AGAIN : STEP_ABORT;
    if (outcome == SSL_ERROR_NONE)
        return start_requests(connection);
    if (must_wait(outcome))
        return STEP_WAIT;
    /* A hello that could not be answered says nothing of trust. */
    if (SSL_get_rbio(client->tls) == SSL_get_wbio(client->tls))
        report_distrust(connection);
    return STEP_CLOSE;
}

static enum step start_client_handshake(struct connection *connection)
{
    struct stream *client = &connection->client;

    if (buffer_length(&client->out) > 0)
        return stream_flush(client) ? STEP_AGAIN : STEP_WAIT;
    /* It has left while the server was awaited, and so not for our certificate. */
    if (recv(client->fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 0)
        return STEP_CLOSE;
    client->tls = tls_context_accept_as(connection->worker->tls_context, &connection->host,
                                        connection->protocols);
    if (!client->tls || !SSL_set_wfd(client->tls, client->fd))
        return STEP_ABORT;

    BIO *hello = BIO_new(BIO_s_mem());
    SSL_set0_rbio(client->tls, hello);
    if (!hello || BIO_write(hello, buffer_data(&client->in), (int)buffer_length(&client->in)) <= 0)
        return STEP_ABORT;
    buffer_clear(&client->in);
    return connection_continue(connection, client_handshake);
}

static enum step accept_client(struct connection *connection, enum hello_protocol protocol)
{
    connection->protocols = protocol;
    connection_set_deadline(connection, WORKER_HANDSHAKE_SECONDS, drop);
    return connection_continue(connection, start_client_handshake);
}

/*
 * A client that is still in its handshake can only be told in the answer to a request. Over HTTP/1
 * that request tries the server again.
 */
static enum step refuse_unverified(struct connection *connection, const char *problem)
{
    if (!connection->http) {
        connection_close_server(connection, false);
        connection->server_problem = problem;
        return accept_client(connection,
                             connection->protocols & HELLO_HTTP1 ? HELLO_HTTP1 : HELLO_HTTP2);
    }

    CLEANUP(freep) char *refusal = report_unverified(connection, problem);
    return connection_refuse(connection, REFUSAL_UNREACHABLE, "%s", refusal);
}

static enum step server_too_slow(struct connection *connection)
{
    return refuse_unverified(connection, "its TLS handshake timed out");
}

static enum step server_handshake(struct connection *connection)
{
    const SSL *server = connection->server.tls;
    int outcome = handshake(&connection->server);
    long verdict = SSL_get_verify_result(server);

    if (must_wait(outcome))
        return STEP_WAIT;
    if (verdict != X509_V_OK)
        return refuse_unverified(connection, X509_verify_cert_error_string(verdict));
    if (outcome != SSL_ERROR_NONE || !SSL_get0_peer_certificate(server))
        return refuse_unverified(connection, "its TLS handshake failed");
    if (!connection->http)
        return accept_client(connection,
                             tls_context_agreed_on_http2(server) ? HELLO_HTTP2 : HELLO_HTTP1);
    connection_set_deadline(connection, 0, NULL);
    return exchange_start(connection);
}

static enum step start_server_handshake(struct connection *connection)
{
    struct stream *server = &connection->server;

    server->tls = tls_context_connect_to(connection->worker->tls_context, &connection->host,
                                         connection->protocols);
    /* Anything that came before the handshake would later pass for the server's own words. */
    if (!server->tls || !SSL_set_fd(server->tls, server->fd) || buffer_length(&server->in) > 0)
        return refuse_unverified(connection, "its TLS handshake could not start");
    connection_set_deadline(connection, WORKER_DIAL_SECONDS, server_too_slow);
    return connection_continue(connection, server_handshake);
}

enum step tls_accept(struct connection *connection)
{
    const struct buffer *hello = &connection->client.in;

    connection->protocols = hello_protocols(buffer_data(hello), buffer_length(hello));
    return connection->protocols & HELLO_HTTP2 ? start_server_handshake(connection)
                                               : accept_client(connection, HELLO_HTTP1);
}

enum step tls_connect(struct connection *connection)
{
    return connection->server.tls ? exchange_start(connection) : start_server_handshake(connection);
}

void tls_catch_up(struct worker *worker)
{
    for (struct connection *connection = LIST_FIRST(&worker->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->step == client_handshake)
            connection_run(connection);
    }
}

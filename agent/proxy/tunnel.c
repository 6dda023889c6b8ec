#include "agent/proxy/tunnel.h"

#include "agent/proxy/exchange.h"
#include "agent/proxy/http.h"
#include "agent/proxy/parse/hello.h"
#include "agent/proxy/tls.h"
#include "agent/proxy/tls_context.h"

static enum step deny_tunnel(struct connection *connection, const char *host,
                             struct rules_decision decision)
{
    struct report_subject subject = connection_subject(connection);

    subject.host = host;
    decision.verdict = RULES_DENY;
    report_decision(&subject, &decision);
    return STEP_ABORT;
}

static enum step deny_bad_hello(struct connection *connection)
{
    return deny_tunnel(
        connection, connection->host.name,
        (struct rules_decision){.rule = "malformed",
                                .reason = "the TLS hello was malformed or incomplete"});
}

static bool gets_secrets(const struct connection *connection, bool is_encrypted)
{
    json_auto_t *secrets = tls_context_secrets_for(
        connection->worker->tls_context, &connection->host, connection->port, is_encrypted);

    return secrets != NULL;
}

static enum step start_tls(struct connection *connection)
{
    return gets_secrets(connection, true) ? tls_accept(connection)
                                          : connection_continue(connection, relay_step);
}

static enum step start_plain(struct connection *connection)
{
    const struct buffer *in = &connection->client.in;
    const char *end =
        buffer_length(in) > 0 ? memchr(buffer_data(in), '\n', buffer_length(in)) : NULL;

    if (end && gets_secrets(connection, false) &&
        memmem(buffer_data(in), (size_t)(end - buffer_data(in)), " HTTP/1.", strlen(" HTTP/1.")))
        return http_start_inside(connection, exchange_start);
    return connection_continue(connection, relay_step);
}

static enum step check_server_name(struct connection *connection, const struct domain_host *name)
{
    struct rules_decision decision =
        rules_decide(connection->worker->rules, name, connection->port);
    char reason[DOMAIN_NAME_MAX + 100];

    if (streq(name->name, connection->host.name))
        return start_tls(connection);
    if (decision.verdict == RULES_ALLOW) {
        struct report_subject subject = connection_subject(connection);

        snprintf(reason, sizeof(reason), "named in a TLS hello to %s", subject.host);
        subject.host = name->name;
        decision.reason = reason;
        report_decision(&subject, &decision);
        connection->server_name = *name;
        return connection_continue_on_record(connection, relay_step);
    }
    snprintf(reason, sizeof(reason), "a TLS hello to %s named this host, which is not allowed",
             connection->host.name);
    decision.reason = reason;
    return deny_tunnel(connection, name->name, decision);
}

static enum step await_hello(struct connection *connection)
{
    struct stream *client = &connection->client, *server = &connection->server;
    bool changed = relay_pump(connection->worker, server, client);
    struct domain_host name;
    enum hello_kind kind = hello_read(buffer_data(&client->in), buffer_length(&client->in), &name);

    if (kind == HELLO_INCOMPLETE && client->ended)
        kind = buffer_length(&client->in) > 1 ? HELLO_MALFORMED : HELLO_NOT_TLS;
    if (kind != HELLO_INCOMPLETE) {
        connection_set_deadline(connection, 0, NULL);
        if (kind == HELLO_MALFORMED)
            return deny_bad_hello(connection);
        if (kind == HELLO_NAMED)
            return check_server_name(connection, &name);
        return kind == HELLO_NAMELESS ? start_tls(connection) : start_plain(connection);
    }
    if (server->reset && relay_is_drained(server, client))
        return STEP_ABORT;
    if (buffer_length(&client->in) > 0 && !connection->overdue)
        connection_set_deadline(connection, WORKER_HANDSHAKE_SECONDS, deny_bad_hello);
    return stream_fill(client) || changed ? STEP_AGAIN : STEP_WAIT;
}

enum step tunnel_start(struct connection *connection)
{
    return connection_continue(connection, connection->is_host_port ? relay_step : await_hello);
}

#include "agent/proxy/tunnel.h"

#include "agent/proxy/exchange.h"
#include "agent/proxy/http.h"
#include "agent/proxy/parse/head.h"
#include "agent/proxy/parse/hello.h"
#include "agent/proxy/sight.h"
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

static enum step relay_unread(struct connection *connection, enum unread unread)
{
    const struct rules_decision decision = sight_decide(connection, unread);

    if (decision.verdict != RULES_ALLOW)
        return deny_tunnel(connection, connection->host.name, decision);
    connection->unread = unread;
    return connection_continue(connection, relay_step);
}

static enum step start_tls(struct connection *connection)
{
    if (gets_secrets(connection, true) ||
        (sight_of(connection) && !tls_context_excludes(connection->worker->tls_context,
                                                       &connection->host, connection->port)))
        return tls_accept(connection);
    return relay_unread(connection, UNREAD_TLS);
}

static bool reads_plain_http(const struct connection *connection)
{
    return sight_of(connection) || gets_secrets(connection, false) ||
           json_array_size(rules_get(connection->worker->rules, "strip")) > 0;
}

static enum head_start classify(const struct connection *connection)
{
    return head_classify(buffer_data(&connection->client.in),
                         buffer_length(&connection->client.in));
}

/* A first line that stays unfinished is judged as what it could become. */
static enum step start_plain(struct connection *connection)
{
    enum head_start start = classify(connection);

    connection_set_deadline(connection, 0, NULL);
    if (start == HEAD_HTTP && reads_plain_http(connection))
        return http_start_inside(connection, exchange_start);
    if (buffer_length(&connection->client.in) == 0)
        return connection_continue(connection, relay_step);
    return relay_unread(connection, start == HEAD_OTHER ? UNREAD_OTHER : UNREAD_HTTP);
}

static enum step await_first_line(struct connection *connection)
{
    struct stream *client = &connection->client;

    if (classify(connection) != HEAD_UNCLEAR || client->ended || !sight_of(connection))
        return start_plain(connection);
    if (!connection->overdue)
        connection_set_deadline(connection, WORKER_HANDSHAKE_SECONDS, start_plain);
    bool changed = relay_pump(connection->worker, &connection->server, client);

    return stream_fill(client) || changed ? STEP_AGAIN : STEP_WAIT;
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

        connection->server_name = *name;
        if (relay_unread(connection, UNREAD_TLS) == STEP_ABORT)
            return STEP_ABORT;
        snprintf(reason, sizeof(reason), "named in a TLS hello to %s", subject.host);
        subject.host = name->name;
        decision.reason = reason;
        report_decision(&subject, &decision);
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
        return kind == HELLO_NAMELESS ? start_tls(connection)
                                      : connection_continue(connection, await_first_line);
    }
    if (server->reset && relay_is_drained(server, client))
        return STEP_ABORT;
    if (buffer_length(&client->in) > 0 && !connection->overdue)
        connection_set_deadline(connection, WORKER_HANDSHAKE_SECONDS, deny_bad_hello);
    return stream_fill(client) || changed ? STEP_AGAIN : STEP_WAIT;
}

enum step tunnel_start(struct connection *connection)
{
    return connection_continue(
        connection, connection->is_host_port || connection->is_own ? relay_step : await_hello);
}

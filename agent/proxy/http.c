#include "agent/proxy/http.h"

#include "agent/proxy/exchange.h"
#include "agent/proxy/names.h"
#include "agent/proxy/tls.h"
#include "agent/proxy/tunnel.h"

static const char *reason_phrase(enum refusal refusal)
{
    switch (refusal) {
    case REFUSAL_MALFORMED:
        return "Bad Request";
    case REFUSAL_DENIED:
        /* Few clients show the body of an answer to CONNECT, but many show this. */
        return "Forbidden by the Paddock network policy";
    case REFUSAL_SLOW:
        return "Request Timeout";
    case REFUSAL_TOO_LARGE:
        return "Request Header Fields Too Large";
    case REFUSAL_UNREACHABLE:
        return "Bad Gateway";
    case REFUSAL_BUSY:
        return "Service Unavailable";
    }
    return "";
}

static void refuse(struct connection *connection, enum refusal refusal, const char *text)
{
    const struct message *request = connection->http ? &connection->http->request : NULL;
    bool wants_body = !request || request->phase == MESSAGE_HEAD || !streq(request->method, "HEAD");

    buffer_printf(&connection->client.out,
                  "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
                  "Content-Length: %zu\r\nConnection: close\r\n\r\n",
                  refusal, reason_phrase(refusal), strlen("paddock: \n") + strlen(text));
    if (wants_body)
        buffer_printf(&connection->client.out, "paddock: %s\n", text);
}

/* Many clients take any first answer as final, and even libcurl does so after CONNECT. */
static void announce_request(struct connection *connection, const char *id)
{
    const struct message *request = &connection->http->request;
    const char *agent = fields_find(&request->fields, "User-Agent");

    if (request->minor_version > 0 && agent &&
        (starts_with(agent, "curl/") || starts_with(agent, "git/")))
        buffer_printf(&connection->client.out,
                      "HTTP/1.1 102 Waiting for approval\r\nPaddock-Approval: %s\r\n\r\n", id);
}

static enum step open_tunnel(struct connection *connection)
{
    http_free(take_ptr(&connection->http));
    buffer_printf(&connection->client.out, "HTTP/1.1 200 Connection established\r\n\r\n");
    return tunnel_start(connection);
}

const struct front http_front = {"http", exchange_start, refuse, announce_request, true};
static const struct front connect_front = {"connect", open_tunnel, refuse};

static enum step request(struct connection *connection, const char *authority, uint16_t usual_port)
{
    struct domain_host host;
    uint16_t port;

    if (domain_authority_parse(authority, &host, &port) < 0 || (port == 0 && usual_port == 0))
        return connection_deny_malformed(connection, authority);
    if (host.is_address)
        names_find(connection->worker->names, &host.address, &host);
    if (port == 0)
        port = usual_port;
    if (connection->front == &connect_front || port != connection->port ||
        !streq(host.name, connection->host.name))
        connection_close_server(connection, false);
    connection->http->is_reused &= connection->server.source != NULL;
    connection->host = host;
    connection->port = port;
    return connection_request(connection);
}

static enum step request_tunnel(struct connection *connection)
{
    struct message *message = &connection->http->request;

    connection->front = &connect_front;
    if (message->chunked || message->length > 0 ||
        message_read(message, &connection->client.in, NULL) < 0)
        return connection_refuse(connection, REFUSAL_MALFORMED, "CONNECT takes no body");
    return request(connection, message_target(message), 0);
}

static enum step request_url(struct connection *connection)
{
    const char *url = message_target(&connection->http->request);

    if (strncasecmp(url, "http://", strlen("http://")) != 0)
        return connection_refuse(connection, REFUSAL_MALFORMED,
                                 "this is a proxy; ask for an http:// URL, or use CONNECT");
    url += strlen("http://");

    size_t length = strcspn(url, "/?#");
    const char *at = memrchr(url, '@', length), *start = at ? at + 1 : url;
    CLEANUP(freep) char *authority = must(strndup(start, (size_t)(url + length - start)));

    connection->http->path = url + length;
    return request(connection, authority, HTTP_DEFAULT_PORT);
}

/* The tunnel was decided about, and would have been closed had that changed. */
static enum step request_inside(struct connection *connection)
{
    struct http *http = connection->http;

    http->path = message_target(&http->request);
    http->is_reused &= connection->server.source != NULL;
    if (!connection->server.source)
        return connection_request(connection);
    connection_set_deadline(connection, 0, NULL);
    return connection_continue(connection, connection->front->connected);
}

static enum step refuse_head(struct connection *connection, int error)
{
    if (error == -EMSGSIZE)
        return connection_refuse(connection, REFUSAL_TOO_LARGE,
                                 "the request's head is longer than %zu bytes", FIELDS_SIZE_MAX);

    const struct report_subject subject = {connection->front->route, "?"};
    const struct rules_decision decision = {RULES_DENY, .rule = "malformed",
                                            .reason = "the request is not valid HTTP/1"};
    report_decision(&subject, &decision);
    return connection_refuse(connection, REFUSAL_MALFORMED, "%s", decision.reason);
}

/* Between requests a server has nothing to say, except that it is leaving. */
static void drop_stale_server(struct connection *connection)
{
    struct stream *server = &connection->server;

    stream_fill(server);
    if (server->ended || server->broken || server->shut || buffer_length(&server->in) > 0)
        connection_close_server(connection, false);
}

static enum step read_head(struct connection *connection)
{
    struct stream *client = &connection->client;
    struct message *message = &connection->http->request;
    int result = message_read(message, &client->in, NULL);

    if (result < 0)
        return refuse_head(connection, result);
    if (message->phase == MESSAGE_HEAD) {
        if (stream_flush(client) || stream_fill(client))
            return STEP_AGAIN;
        return client->ended ? connection_finish(connection) : STEP_WAIT;
    }
    drop_stale_server(connection);
    if (connection->http->is_inside)
        return request_inside(connection);
    return streq(message->method, "CONNECT") ? request_tunnel(connection) : request_url(connection);
}

static enum step await_request(struct connection *connection)
{
    struct stream *client = &connection->client;

    drop_stale_server(connection);
    if (stream_flush(client))
        return STEP_AGAIN;
    if (buffer_length(&client->out) > 0)
        return STEP_WAIT;
    if (!connection->overdue)
        connection_set_deadline(connection, WORKER_IDLE_SECONDS, connection_finish);
    if (buffer_length(&client->in) == 0 && !client->ended)
        return stream_fill(client) ? STEP_AGAIN : STEP_WAIT;
    message_start(&connection->http->request, MESSAGE_REQUEST);
    connection->http->has_answered = connection->knows_request = false;
    connection_set_deadline(connection, WORKER_HANDSHAKE_SECONDS, connection_too_slow);
    return connection_continue(connection, read_head);
}

enum step http_start(struct connection *connection)
{
    connection->http = allocate(1, sizeof(*connection->http));
    connection->http->next = await_request;
    message_start(&connection->http->request, MESSAGE_REQUEST);
    return connection_continue(connection, read_head);
}

enum step http_start_inside(struct connection *connection)
{
    http_start(connection);

    struct http *http = connection->http;
    connection_set_deadline(connection, 0, NULL);
    http->is_inside = true;
    http->front = (struct front){connection->front->route,
                                 connection->client.tls ? tls_connect : exchange_start, refuse};
    connection->front = &http->front;
    return connection_continue(connection, await_request);
}

void http_free(struct http *http)
{
    if (!http)
        return;
    mask_free(http->mask);
    buffer_clear(&http->held);
    message_clear(&http->request);
    message_clear(&http->response);
    free(http);
}

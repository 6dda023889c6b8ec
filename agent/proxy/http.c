#include "agent/proxy/http.h"

#include "agent/proxy/exchange.h"
#include "agent/proxy/gate.h"
#include "agent/proxy/request.h"

void http_refuse(struct connection *connection, enum refusal refusal, const char *text)
{
    CLEANUP(http_answer_clear) struct http_answer answer;

    http_answer_with_text(&answer, refusal, text);
    exchange_write_answer(connection, &answer);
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
    return connection->http->route(connection);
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

enum step http_start(struct connection *connection, step_fn *route)
{
    connection->http = allocate(1, sizeof(*connection->http));
    connection->free_http = http_free;
    connection->http->route = route;
    connection->http->next = await_request;
    message_start(&connection->http->request, MESSAGE_REQUEST);
    return connection_continue(connection, read_head);
}

enum step http_start_inside(struct connection *connection, step_fn *send)
{
    http_start(connection, request_inside);

    struct http *http = connection->http;
    connection_set_deadline(connection, 0, NULL);
    http->is_inside = true;
    http->front = (struct front){connection->front->route, send, http_refuse};
    connection->front = &http->front;
    return connection_continue(connection, await_request);
}

void http_free(struct http *http)
{
    if (!http)
        return;
    gate_free(http->gate);
    mask_free(http->mask);
    buffer_clear(&http->held);
    message_clear(&http->request);
    message_clear(&http->response);
    free(http);
}

#include "agent/proxy/exchange.h"

#include "agent/proxy/tunnel.h"

#include <inttypes.h>

static void write_framing(const struct message *message, bool chunked, bool keep_alive,
                          struct buffer *out)
{
    if (chunked)
        buffer_printf(out, "Transfer-Encoding: chunked\r\n");
    else if (message->has_length)
        buffer_printf(out, "Content-Length: %" PRIu64 "\r\n", message->length);
    buffer_printf(out, "Connection: %s\r\n\r\n",
                  message->upgrade ? "Upgrade"
                  : keep_alive     ? "keep-alive"
                                   : "close");
}

static bool is_passed_on(const struct http *http, const char *name)
{
    /* With Max-Forwards the next proxy could be made to echo the request, and our password. */
    if (!http->is_inside &&
        (strcasecmp(name, "Host") == 0 || strcasecmp(name, "Max-Forwards") == 0))
        return false;
    /* A secret in a compressed response could not be masked. */
    if (http->mask && strcasecmp(name, "Accept-Encoding") == 0)
        return false;
    return !message_field_is_local(&http->request, name);
}

static void write_proxied_start(struct connection *connection)
{
    const struct http *http = connection->http;
    struct buffer *out = &connection->server.out;
    char authority[DOMAIN_AUTHORITY_MAX];

    domain_authority_format(connection->host.name,
                            connection->port == HTTP_DEFAULT_PORT ? 0 : connection->port,
                            authority);
    buffer_printf(out, "%s %s%s%s%s HTTP/1.%u\r\nHost: %s\r\n", http->request.method,
                  connection->via_http_proxy ? "http://" : "",
                  connection->via_http_proxy ? authority : "", *http->path == '/' ? "" : "/",
                  http->path, http->request.minor_version, authority);
    buffer_add(out, buffer_data(&connection->proxy_fields),
               buffer_length(&connection->proxy_fields));
}

static int write_request_head(struct connection *connection)
{
    const struct http *http = connection->http;
    const struct message *request = &http->request;
    struct buffer *out = &connection->server.out;

    if (http->is_inside)
        buffer_printf(out, "%s %s HTTP/1.%u\r\n", request->method, http->path,
                      request->minor_version);
    else
        write_proxied_start(connection);
    for (struct message_field field = {0}; message_next_field(request, &field);)
        if (is_passed_on(http, field.name) && mask_request_field(http->mask, &field, out) < 0)
            return -EMSGSIZE;
    if (http->mask)
        buffer_printf(out, "Accept-Encoding: identity\r\n");
    write_framing(request, request->chunked, request->keep_alive, out);
    return 0;
}

static bool is_interim(const struct message *response)
{
    return response->status / 100 == 1 && response->status != HTTP_STATUS_SWITCHING_PROTOCOLS;
}

static bool chunks_response(const struct http *http)
{
    return http->response.chunked && http->request.minor_version > 0;
}

static bool keeps_alive(const struct http *http)
{
    return http->request.keep_alive && http->response.keep_alive &&
           http->response.chunked == chunks_response(http);
}

static void write_response_head(struct connection *connection)
{
    struct http *http = connection->http;
    const struct message *response = &http->response;
    struct buffer *out = &connection->client.out;

    if (is_interim(response) && http->request.minor_version == 0)
        return;
    buffer_printf(out, "HTTP/1.1 %03u %s\r\n", response->status, message_target(response));
    for (struct message_field field = {0}; message_next_field(response, &field);)
        if (!message_field_is_local(response, field.name))
            buffer_printf(out, "%s: %s\r\n", field.name, field.value);
    if (is_interim(response))
        buffer_printf(out, "\r\n");
    else
        write_framing(response, chunks_response(http), keeps_alive(http), out);
    http->has_answered = !is_interim(response);
}

static void write_body(struct buffer *body, bool chunked, bool is_last, struct buffer *out)
{
    size_t length = buffer_length(body);

    if (chunked && length > 0)
        buffer_printf(out, "%zx\r\n", length);
    buffer_move(out, body);
    if (chunked && length > 0)
        buffer_printf(out, "\r\n");
    if (chunked && is_last)
        buffer_printf(out, "0\r\n\r\n");
}

/* Gives 1 if anything changed, or a negative errno if the message cannot be completed. */
static int advance(struct message *message, struct stream *from, const struct stream *to,
                   struct buffer *body)
{
    int result;

    if (message->phase == MESSAGE_DONE || buffer_length(&to->out) >= STREAM_BACKLOG)
        return 0;
    if (buffer_length(&from->in) > 0)
        result = message_read(message, &from->in, body);
    else if (from->ended)
        result = from->reset ? -ECONNRESET : message_end_input(message);
    else
        return stream_fill(from);
    return result < 0 ? result : 1;
}

static int pump_request(struct connection *connection)
{
    struct stream *client = &connection->client, *server = &connection->server;
    struct message *request = &connection->http->request;
    CLEANUP(buffer_clear) struct buffer body = {0};
    int result = advance(request, client, server, &body);

    if (result > 0) {
        mask_request_body(connection->http->mask, &body, request->phase == MESSAGE_DONE);
        write_body(&body, request->chunked, request->phase == MESSAGE_DONE, &server->out);
    }
    if (result != 0 || request->phase != MESSAGE_DONE || buffer_length(&client->in) > 0)
        return result;
    /* The server learns that the client has hung up, or has only half-closed, as it would directly.
     */
    if (client->ended)
        stream_shut(server);
    return stream_fill(client);
}

static void expect_response(struct http *http)
{
    message_start(&http->response, streq(http->request.method, "HEAD") ? MESSAGE_RESPONSE_TO_HEAD
                                                                       : MESSAGE_RESPONSE);
}

static int pump_response(struct connection *connection)
{
    struct http *http = connection->http;
    struct message *response = &http->response;
    CLEANUP(buffer_clear) struct buffer body = {0};
    enum message_phase before = response->phase;
    int result = advance(response, &connection->server, &connection->client, &body);

    if (result <= 0 || response->phase == MESSAGE_HEAD)
        return result;
    if (response->status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED)
        return -EACCES;
    if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS && !http->request.upgrade)
        return -EBADMSG;
    if (before == MESSAGE_HEAD) {
        mask_response_head(http->mask, response);
        write_response_head(connection);
    } else {
        mask_response_body(http->mask, &body, response->phase == MESSAGE_DONE);
        write_body(&body, chunks_response(http) && !response->is_bodiless,
                   response->phase == MESSAGE_DONE, &connection->client.out);
    }
    if (response->phase == MESSAGE_DONE && is_interim(response))
        expect_response(http);
    return 1;
}

static enum step fail_response(struct connection *connection, int error)
{
    const struct http *http = connection->http;

    /* An orderly end shows a body with a length or chunks to be cut short; any other needs a reset.
     */
    if (http->has_answered)
        return http->response.has_length || chunks_response(http) ? connection_finish(connection)
                                                                  : STEP_ABORT;
    /* The server closed an idle connection just then. A client tries again when it sees the same.
     */
    if (http->is_reused && buffer_length(&http->response.head) == 0)
        return connection_finish(connection);
    return connection_refuse(connection, REFUSAL_UNREACHABLE, "%s",
                             error == -EACCES ? "the next proxy did not accept the password"
                                              : "the server gave no valid response");
}

static enum step finish_exchange(struct connection *connection)
{
    struct http *http = connection->http;

    if (http->request.phase != MESSAGE_DONE)
        return connection_finish(connection);
    if (http->response.status == HTTP_STATUS_SWITCHING_PROTOCOLS)
        return connection_continue(connection, tunnel_relay);
    if (!keeps_alive(http) || buffer_length(&connection->server.out) > 0)
        return connection_finish(connection);
    http->is_reused = true;
    return connection_continue(connection, http->next);
}

static enum step exchange(struct connection *connection)
{
    const struct http *http = connection->http;
    int up = pump_request(connection);

    if (up < 0 && !http->has_answered)
        return connection_refuse(connection, REFUSAL_MALFORMED, "the request's body is malformed");
    if (up < 0 || connection->client.broken)
        return STEP_ABORT;

    int down = pump_response(connection);
    if (down < 0)
        return fail_response(connection, down);
    /* Writing only when the input at hand is used up keeps a head and a small body in one packet.
     */
    if (up == 0 || buffer_length(&connection->client.in) == 0)
        up |= stream_flush(&connection->server);
    if (down == 0 || buffer_length(&connection->server.in) == 0)
        down |= stream_flush(&connection->client);
    if (http->response.phase == MESSAGE_DONE)
        return finish_exchange(connection);
    return up || down ? STEP_AGAIN : STEP_WAIT;
}

/* A server with many sites goes by what the request says, whatever the tunnel was opened for. */
static bool is_for_the_destination(const struct connection *connection)
{
    const struct http *http = connection->http;
    const char *authority = message_field(&http->request, "Host");
    struct domain_host host;
    uint16_t port;

    return !http->is_inside ||
           (*http->path == '/' && authority &&
            domain_authority_parse(authority, &host, &port) == 0 &&
            streq(host.name, connection->host.name) && (port == 0 || port == connection->port));
}

enum step exchange_start(struct connection *connection)
{
    struct http *http = connection->http;

    mask_free(take_ptr(&http->mask));
    http->mask = mask_new(connection, is_for_the_destination(connection));
    if (write_request_head(connection) < 0)
        return STEP_ABORT;
    expect_response(http);
    return connection_continue(connection, exchange);
}

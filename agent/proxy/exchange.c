#include "agent/proxy/exchange.h"

#include "agent/lib/text.h"
#include "agent/proxy/aws.h"
#include "agent/proxy/gate.h"
#include "agent/proxy/relay.h"
#include "agent/proxy/sight.h"

#include <inttypes.h>

static bool accepts_trailers(const struct message *request)
{
    for (struct field field = {0}; fields_next(&request->fields, &field);) {
        const char *list = field_is(&field, "TE") ? field.value : "";

        for (size_t length; (length = field_next_member(&list)) > 0; list += length)
            if (length == strlen("trailers") && strncasecmp(list, "trailers", length) == 0)
                return request->minor_version > 0;
    }
    return false;
}

static void write_framing(const struct message *message, bool chunked, bool keep_alive,
                          struct buffer *out)
{
    bool has_te = message->kind == MESSAGE_REQUEST && accepts_trailers(message);

    if (chunked)
        buffer_printf(out, "Transfer-Encoding: chunked\r\n");
    else if (message->has_length)
        buffer_printf(out, "Content-Length: %" PRIu64 "\r\n", message->length);
    buffer_printf(out, "Connection: %s%s\r\n\r\n",
                  message->upgrade ? "Upgrade"
                  : keep_alive     ? "keep-alive"
                                   : "close",
                  has_te ? ", TE\r\nTE: trailers" : "");
}

/* Copies those of the message's fields, or of its trailers, that are meant for the next hop. */
static struct buffer pass_on(const struct http *http, const struct message *message,
                             const struct buffer *fields)
{
    bool keeps_route =
        message->kind != MESSAGE_REQUEST || (http->is_inside && fields == &message->fields);
    struct buffer passed = {0};

    /* With Max-Forwards the next proxy could be made to echo the request, and our password. */
    for (struct field field = {0}; fields_next(fields, &field);)
        if (!message_field_is_local(message, &field) &&
            (keeps_route || !(field_is(&field, "Host") || field_is(&field, "Max-Forwards"))))
            fields_add(&passed, field.name, field.value);
    return passed;
}

static void write_fields(const struct buffer *fields, struct buffer *out)
{
    for (struct field field = {0}; fields_next(fields, &field);)
        buffer_printf(out, "%s: %s\r\n", field.name, field.value);
}

static void write_response_fields(const struct http *http, const struct buffer *fields,
                                  struct buffer *out)
{
    CLEANUP(buffer_clear) struct buffer passed = pass_on(http, &http->response, fields);

    gate_filter_response(http->gate, &passed);
    mask_response_fields(http->mask, &passed);
    write_fields(&passed, out);
}

static void write_proxied_start(struct connection *connection)
{
    const struct http *http = connection->http;
    struct buffer *out = &connection->server.out;
    char authority[DOMAIN_AUTHORITY_MAX];

    domain_authority_format(connection->host.name,
                            connection->port ==
                                    (http->is_secure ? HTTPS_DEFAULT_PORT : HTTP_DEFAULT_PORT)
                                ? 0
                                : connection->port,
                            authority);
    buffer_printf(out, "%s %s%s%s%s HTTP/1.%u\r\nHost: %s\r\n", http->request.method,
                  connection->via_http_proxy ? "http://" : "",
                  connection->via_http_proxy ? authority : "", *http->path == '/' ? "" : "/",
                  http->path, http->request.minor_version, authority);
    buffer_add(out, buffer_data(&connection->proxy_fields),
               buffer_length(&connection->proxy_fields));
}

static void write_request_head(struct connection *connection, const struct buffer *fields)
{
    const struct http *http = connection->http;
    const struct message *request = &http->request;
    struct buffer *out = &connection->server.out;

    if (http->is_inside)
        buffer_printf(out, "%s %s HTTP/1.%u\r\n", request->method, http->path,
                      request->minor_version);
    else
        write_proxied_start(connection);
    write_fields(fields, out);
    write_framing(request, request->chunked, request->keep_alive, out);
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
    if (!is_interim(response))
        gate_note_status(http->gate, response->status);
    mask_response_text(http->mask, &http->response.start);
    buffer_printf(out, "HTTP/1.1 %03u %s\r\n", response->status, message_target(response));
    write_response_fields(http, &response->fields, out);
    if (is_interim(response))
        buffer_printf(out, "\r\n");
    else
        write_framing(response, chunks_response(http), keeps_alive(http), out);
    http->has_answered = !is_interim(response);
}

static void write_body(struct buffer *body, bool chunked, struct buffer *out)
{
    size_t length = buffer_length(body);

    if (chunked && length > 0)
        buffer_printf(out, "%zx\r\n", length);
    buffer_move(out, body);
    if (chunked && length > 0)
        buffer_printf(out, "\r\n");
}

static int write_request_body(const struct http *http, struct buffer *body, struct buffer *out)
{
    const struct message *request = &http->request;

    gate_note_body(http->gate, buffer_length(body), request->phase == MESSAGE_DONE);
    mask_request_body(http->mask, body, request->phase == MESSAGE_DONE);
    write_body(body, request->chunked, out);
    if (!request->chunked || request->phase != MESSAGE_DONE)
        return 0;

    CLEANUP(buffer_clear) struct buffer trailers = pass_on(http, request, &request->trailers);
    if (mask_request_trailers(http->mask, &trailers) < 0)
        return -EMSGSIZE;
    buffer_printf(out, "0\r\n");
    write_fields(&trailers, out);
    buffer_printf(out, "\r\n");
    return 0;
}

static void write_response_body(const struct http *http, struct buffer *body, struct buffer *out)
{
    const struct message *response = &http->response;
    bool chunked = chunks_response(http) && !response->is_bodiless;

    mask_response_body(http->mask, body, response->phase == MESSAGE_DONE);
    write_body(body, chunked, out);
    if (!chunked || response->phase != MESSAGE_DONE)
        return;
    buffer_printf(out, "0\r\n");
    write_response_fields(http, &response->trailers, out);
    buffer_printf(out, "\r\n");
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

    if (result > 0 && write_request_body(connection->http, &body, &server->out) < 0)
        return -EMSGSIZE;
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
    if (before == MESSAGE_HEAD)
        write_response_head(connection);
    else
        write_response_body(http, &body, &connection->client.out);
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
    if (http->is_reused && buffer_length(&http->response.start) == 0 &&
        buffer_length(&http->response.fields) == 0)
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
    if (http->response.status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        const char *protocol = fields_find(&http->request.fields, "Upgrade");

        if (!sight_of(connection) && (!protocol || strcasecmp(protocol, "websocket") != 0))
            connection->unread = UNREAD_HTTP;
        return connection_continue(connection, relay_step);
    }
    if (!keeps_alive(http) || buffer_length(&connection->server.out) > 0)
        return connection_finish(connection);
    gate_free(take_ptr(&http->gate));
    http->is_reused = true;
    return connection_continue(connection, http->next);
}

static enum step exchange(struct connection *connection)
{
    const struct http *http = connection->http;
    int up = pump_request(connection);

    if (up == -EMSGSIZE && !http->has_answered)
        return connection_refuse(connection, REFUSAL_TOO_LARGE,
                                 "the request's trailers are longer than %zu bytes",
                                 FIELDS_SIZE_MAX);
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

static bool is_for_the_destination(const struct connection *connection)
{
    const struct http *http = connection->http;

    return !http->is_inside ||
           (*http->path == '/' &&
            mask_is_for(connection, fields_find(&http->request.fields, "Host")));
}

static const char *reason_phrase(unsigned status)
{
    switch (status) {
    case HTTP_STATUS_OK:
        return "OK";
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
    default:
        return "Service Unavailable";
    }
}

void exchange_write_answer(struct connection *connection, struct http_answer *answer)
{
    const struct message *request = connection->http ? &connection->http->request : NULL;

    buffer_printf(
        &connection->client.out,
        "HTTP/1.1 %u %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
        answer->status, reason_phrase(answer->status), answer->type, buffer_length(&answer->body));
    if (!request || request->phase == MESSAGE_HEAD || !streq(request->method, "HEAD"))
        buffer_move(&connection->client.out, &answer->body);
}

static enum step deny(struct connection *connection, const struct rules_decision *denial)
{
    const struct report_subject subject = connection_subject(connection);

    buffer_clear(&connection->http->held);
    return connection_deny(connection, &subject, denial);
}

static step_fn collect_body, await_verdict;

static enum step hold_back(struct connection *connection)
{
    struct http *http = connection->http;

    if (!http->is_held && fields_find(&http->request.fields, "Expect"))
        buffer_printf(&connection->client.out, "HTTP/1.1 100 Continue\r\n\r\n");
    http->is_held = true;
    return connection_continue(connection, collect_body);
}

/* What it gives counts only if the request is not admitted. */
static enum step pass_gate(struct connection *connection, bool is_whole, bool *is_admitted)
{
    struct http *http = connection->http;
    const struct message *request = &http->request;
    CLEANUP(wipep)
    char *target =
        text_format("%s%s", http->is_inside || *http->path == '/' ? "" : "/", http->path);
    CLEANUP(http_answer_clear) struct http_answer answer = {0};
    int result =
        gate_admit(http->gate,
                   &(struct gate_request){request->method, target, &request->fields, &http->held,
                                          is_whole || (!request->chunked && request->length == 0),
                                          is_for_the_destination(connection), request->upgrade},
                   &answer);

    *is_admitted = result == 0;
    if (result == -EAGAIN)
        return hold_back(connection);
    if (result == -EINPROGRESS) {
        connection->step = await_verdict;
        return STEP_WAIT;
    }
    if (result == 0)
        return STEP_AGAIN;
    buffer_clear(&http->held);
    exchange_write_answer(connection, &answer);
    return connection_finish(connection);
}

/* The mask is made anew each time, so a request that was held back gets no withdrawn value. */
static enum step send_head(struct connection *connection, bool is_whole)
{
    struct http *http = connection->http;
    const struct message *request = &http->request;
    const struct aws_request sent = {request->method, http->path, &request->fields, &http->held,
                                     is_whole};
    bool is_admitted;
    enum step instead = pass_gate(connection, is_whole, &is_admitted);
    struct rules_decision denial;

    if (!is_admitted)
        return instead;

    CLEANUP(buffer_clear) struct buffer fields = pass_on(http, request, &request->fields);

    gate_filter_request(http->gate, &fields);
    mask_free(take_ptr(&http->mask));
    http->mask = mask_new(connection, request->method, is_for_the_destination(connection));

    int result = aws_mask_head(connection, http->mask, &sent, &fields, &denial);
    if (result == -EAGAIN)
        return hold_back(connection);
    if (result < 0)
        return result == -EACCES ? deny(connection, &denial) : STEP_ABORT;
    write_request_head(connection, &fields);
    if (http->is_held && write_request_body(http, &http->held, &connection->server.out) < 0)
        return STEP_ABORT;
    expect_response(http);
    return connection_continue(connection, exchange);
}

static enum step await_verdict(struct connection *connection)
{
    stream_flush(&connection->client);
    return connection->client.broken
               ? STEP_ABORT
               : send_head(connection, connection->http->request.phase == MESSAGE_DONE);
}

/* Nothing goes out before the verdict, nor before a signature that needs the whole body. */
static enum step collect_body(struct connection *connection)
{
    struct http *http = connection->http;
    bool flushed = stream_flush(&connection->client);
    int result = advance(&http->request, &connection->client, &(struct stream){0}, &http->held);
    size_t held = 0;
    const struct connection *other;

    LIST_FOREACH (other, &connection->worker->connections, link)
        held += other->http ? buffer_length(&other->http->held) : 0;
    if (result < 0)
        return connection_refuse(connection, REFUSAL_MALFORMED, "the request's body is malformed");
    if (held > WORKER_HTTP2_BYTES)
        return deny(connection, &aws_too_large);
    if (result == 0 && http->request.phase != MESSAGE_DONE)
        return flushed ? STEP_AGAIN : STEP_WAIT;
    return send_head(connection, http->request.phase == MESSAGE_DONE);
}

/* After any upgrade but to a WebSocket, further requests could follow that are not read. */
enum step exchange_start(struct connection *connection)
{
    struct http *http = connection->http;
    const char *protocol = fields_find(&http->request.fields, "Upgrade");
    unsigned sight = http->request.upgrade ? sight_of(connection) : 0;

    if (sight && (!protocol || strcasestr(protocol, "h2") || strcasestr(protocol, "TLS") ||
                  ((sight & SIGHT_RULED) && strcasecmp(protocol, "websocket") != 0)))
        http->request.upgrade = false;
    gate_free(http->gate);
    http->gate = gate_new(connection);
    http->is_held = false;
    return send_head(connection, false);
}

#include "agent/proxy/http2_tunnel.h"

#include "agent/proxy/aws.h"
#include "agent/proxy/gate.h"
#include "agent/proxy/parse/grpc.h"
#include "agent/proxy/parse/http2.h"

/* One TLS record. The rest waits in the streams' queues, where it counts against their windows. */
#define BACKLOG ((size_t)16 << 10)

/* The arrays are indexed by side. */
struct masked_stream {
    const struct connection *connection;
    struct gate *gate;
    struct mask *mask;
    bool is_grpc[2];
    struct grpc_position positions[2];
};

/* A server may go by either name for the site, so all that the request gives must be right. */
static bool is_for_the_destination(const struct connection *connection, const struct buffer *head)
{
    const char *scheme = fields_find(head, ":scheme"), *path = fields_find(head, ":path");
    bool is_named = false;

    for (struct field field = {0}; fields_next(head, &field);) {
        if (!field_is(&field, ":authority") && !field_is(&field, "host"))
            continue;
        if (!mask_is_for(connection, field.value))
            return false;
        is_named = true;
    }
    return is_named && scheme && strcasecmp(scheme, "https") == 0 && path && *path == '/';
}

static void *open_stream(void *connection)
{
    struct masked_stream *stream = allocate(1, sizeof(*stream));

    stream->connection = connection;
    stream->gate = gate_new(connection);
    return stream;
}

/* The mask is made anew each time, so a request that was held back gets no withdrawn value. */
static int mask_request(void *hooked, struct buffer *head, struct buffer *body, bool is_whole,
                        struct http_answer *answer)
{
    struct masked_stream *stream = hooked;
    const struct connection *connection = stream->connection;
    const struct report_subject subject = connection_subject(connection);
    CLEANUP(buffer_clear) struct buffer sent = {0};
    struct rules_decision denial;
    bool is_right = is_for_the_destination(connection, head);
    int result =
        gate_admit(stream->gate,
                   &(struct gate_request){fields_find(head, ":method"), fields_find(head, ":path"),
                                          head, body, is_whole, is_right},
                   answer);

    if (result < 0)
        return result;
    buffer_add(&sent, buffer_data(head), buffer_length(head));

    const struct aws_request request = {fields_find(&sent, ":method"), fields_find(&sent, ":path"),
                                        &sent, body, is_whole};
    stream->is_grpc[HTTP2_CLIENT] = grpc_is_type(fields_find(head, "content-type"));
    mask_free(take_ptr(&stream->mask));
    stream->mask = mask_new(connection, request.method, is_right);
    gate_filter_request(stream->gate, head);

    result = aws_mask_head(connection, stream->mask, &request, head, &denial);
    if (result == -EACCES) {
        CLEANUP(freep) char *text = connection_report_denial(connection, &subject, &denial);

        http_answer_with_text(answer, REFUSAL_DENIED, text);
    }
    return result;
}

static int mask_fields(void *hooked, enum http2_side from, struct buffer *fields, bool are_trailers)
{
    struct masked_stream *stream = hooked;

    if (from == HTTP2_CLIENT)
        return mask_request_trailers(stream->mask, fields);
    const char *status = fields_find(fields, ":status");

    if (status && *status != '1')
        gate_note_status(stream->gate, strtoul(status, NULL, 10));
    gate_filter_response(stream->gate, fields);
    stream->is_grpc[from] = grpc_is_type(fields_find(fields, "content-type"));
    mask_response_fields(stream->mask, fields);
    return 0;
}

/*
 * A mask holds back an end that might be the start of a value. The peer of a gRPC call may wait for
 * a whole message before it sends the next, so nothing is held past a message's end.
 */
static void mask_body(void *hooked, enum http2_side from, struct buffer *piece, bool is_last)
{
    struct masked_stream *stream = hooked;

    if (from == HTTP2_CLIENT)
        gate_note_body(stream->gate, buffer_length(piece), is_last);
    if (stream->is_grpc[from])
        is_last |= grpc_advance(&stream->positions[from], buffer_data(piece), buffer_length(piece));
    (from == HTTP2_CLIENT ? mask_request_body : mask_response_body)(stream->mask, piece, is_last);
}

static void close_stream(void *hooked)
{
    struct masked_stream *stream = hooked;

    gate_free(stream->gate);
    mask_free(stream->mask);
    free(stream);
}

static void report_malformed(void *userdata)
{
    const struct connection *connection = userdata;

    report_decision(&(struct report_subject){connection->front->route, "?"},
                    &(struct rules_decision){RULES_DENY, .rule = "malformed",
                                             .reason = "the request is not valid HTTP/2"});
}

static enum step drop_slow_head(struct connection *connection)
{
    return STEP_ABORT;
}

static enum step close_idle(struct connection *connection)
{
    http2_wind_down(connection->http2);
    return STEP_AGAIN;
}

static void set_deadline(struct connection *connection, enum http2_state state)
{
    step_fn *overdue = state == HTTP2_IDLE      ? close_idle
                       : state == HTTP2_IN_HEAD ? drop_slow_head
                                                : NULL;
    unsigned seconds = state == HTTP2_IDLE ? WORKER_IDLE_SECONDS : WORKER_HANDSHAKE_SECONDS;

    if (overdue != connection->overdue)
        connection_set_deadline(connection, overdue ? seconds : 0, overdue);
}

/* Reading never pauses. The streams' windows and the worker's room bound what is held. */
static bool receive(struct http2 *http2, enum http2_side side, struct stream *stream)
{
    bool changed = stream_fill(stream);

    http2_read(http2, side, &stream->in);
    return changed;
}

static bool transmit(struct http2 *http2, enum http2_side side, struct stream *stream)
{
    bool changed = http2_write(http2, side, &stream->out, BACKLOG);

    return stream_flush(stream) || changed;
}

static enum step relay(struct connection *connection)
{
    struct stream *client = &connection->client, *server = &connection->server;
    struct http2 *http2 = connection->http2;
    bool changed = receive(http2, HTTP2_SERVER, server);

    if (server->ended) {
        http2_lose_server(http2);
        connection_close_server(connection, false);
    }
    changed |= receive(http2, HTTP2_CLIENT, client);
    set_deadline(connection, http2_state(http2));
    changed |= transmit(http2, HTTP2_SERVER, server);
    changed |= transmit(http2, HTTP2_CLIENT, client);
    if (client->broken || client->reset)
        return STEP_ABORT;
    if (client->ended || http2_state(http2) == HTTP2_DONE) {
        http2_free(take_ptr(&connection->http2));
        return connection_finish(connection);
    }
    return changed ? STEP_AGAIN : STEP_WAIT;
}

enum step http2_tunnel_start(struct connection *connection, const char *refusal)
{
    static const struct http2_hooks hooks = {open_stream, mask_request, mask_fields,
                                             mask_body,   close_stream, report_malformed};

    connection->http2 = http2_new(&hooks, connection, &connection->worker->http2_room, refusal);
    return connection_continue(connection, relay);
}

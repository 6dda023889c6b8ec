#include "agent/proxy/parse/http2_stream.h"

#include "agent/lib/text.h"

#include <sys/param.h>

#define FIELD_OVERHEAD 32
#define STREAM_OVERHEAD ((size_t)16 << 10)
/* A stream outlasts its place among the client's until the server has been told of its end. */
#define STREAMS_KEPT_MAX (2 * (size_t)HTTP2_STREAMS_MAX)
#define BAD_RESPONSE "the server gave no valid response"
#define SHARES 2
#define FRAME_SIZE (16 << 10) /* the most that a DATA frame holds */

/*
 * A client may use the protocol's default before it has our settings. It is near, and the server
 * may be far.
 */
const struct http2_window http2_windows[2] = {
    [HTTP2_CLIENT] = {NGHTTP2_INITIAL_WINDOW_SIZE, 256 << 10},
    [HTTP2_SERVER] = {FRAME_SIZE / 2, 2 << 20},
};

static enum http2_side other(enum http2_side side)
{
    return side == HTTP2_CLIENT ? HTTP2_SERVER : HTTP2_CLIENT;
}

static nghttp2_session *session_of(const struct http2_stream *stream, enum http2_side side)
{
    return stream->http2->sessions[side];
}

static bool is_held(const struct http2_stream *stream)
{
    return buffer_length(&stream->held_head) > 0;
}

static void reset_side(const struct http2_stream *stream, enum http2_side side, uint32_t error)
{
    if (stream->ids[side])
        nghttp2_submit_rst_stream(session_of(stream, side), 0, stream->ids[side], error);
}

void http2_stream_reset(struct http2_stream *stream, uint32_t error)
{
    stream->is_dropped = true;
    reset_side(stream, HTTP2_CLIENT, error);
    reset_side(stream, HTTP2_SERVER, NGHTTP2_CANCEL);
}

/* Resets the stream if there is no room. */
static bool charge(struct http2_stream *stream, size_t size)
{
    if (size > stream->http2->room->bytes) {
        http2_stream_reset(stream, NGHTTP2_ENHANCE_YOUR_CALM);
        return false;
    }
    stream->http2->room->bytes -= size;
    stream->charged += size;
    return true;
}

static void refund(struct http2_stream *stream, size_t size)
{
    size = MIN(size, stream->charged);
    stream->http2->room->bytes += size;
    stream->charged -= size;
}

void http2_stream_open(struct http2 *http2, int32_t id)
{
    if (http2->is_winding_down || http2->n_streams >= STREAMS_KEPT_MAX) {
        nghttp2_submit_rst_stream(http2->sessions[HTTP2_CLIENT], 0, id, NGHTTP2_REFUSED_STREAM);
        return;
    }

    struct http2_stream *stream = allocate(1, sizeof(*stream));
    *stream = (struct http2_stream){.http2 = http2, .ids[HTTP2_CLIENT] = id};
    LIST_INSERT_HEAD(&http2->streams, stream, link);
    http2->n_streams++;
    nghttp2_session_set_stream_user_data(http2->sessions[HTTP2_CLIENT], id, stream);
    charge(stream, STREAM_OVERHEAD);
}

void http2_stream_free(struct http2_stream *stream)
{
    for (size_t i = 0; i < COUNT(stream->flows); i++) {
        buffer_clear(&stream->flows[i].fields);
        buffer_clear(&stream->flows[i].body);
        stream->http2->room->windows += stream->flows[i].borrowed;
    }
    buffer_clear(&stream->held_head);
    if (stream->hooked)
        stream->http2->hooks->close(stream->hooked);
    refund(stream, stream->charged);
    stream->http2->n_streams--;
    LIST_REMOVE(stream, link);
    free(stream);
}

/* The list points into the fields. The caller frees it. */
static nghttp2_nv *list_fields(const struct buffer *fields, enum http2_side to, size_t *count)
{
    nghttp2_nv *list = NULL;

    *count = 0;
    for (struct field field = {0}; fields_next(fields, &field);) {
        /* A secret in a compression table could be guessed from the size of later requests. */
        bool is_sensitive = to == HTTP2_SERVER && *field.name != ':';
        char *name = buffer_data(fields) + (field.name - buffer_data(fields));

        list = grow(list, *count, sizeof(*list));
        list[(*count)++] =
            (nghttp2_nv){(uint8_t *)name, (uint8_t *)name + strlen(name) + 1, strlen(name),
                         strlen(field.value), is_sensitive ? NGHTTP2_NV_FLAG_NO_INDEX : 0};
    }
    return list;
}

/*
 * A window that has been used doubles, with a share of what the other streams have left. It shrinks
 * when they leave less, but what a sender has been promised cannot be taken back.
 */
static size_t resize_window(struct http2_stream *stream, enum http2_side from, size_t promised)
{
    const struct http2_window *window = &http2_windows[from];
    struct http2_flow *flow = &stream->flows[from];
    size_t *spare = &stream->http2->room->windows, size = window->first + flow->borrowed;

    *spare += flow->borrowed;

    size_t share = *spare / SHARES / FRAME_SIZE * FRAME_SIZE;
    size = MAX(MIN(MIN(2 * size, window->most), window->first + share), promised);
    flow->borrowed = size - window->first;
    *spare -= flow->borrowed;
    return size;
}

/*
 * What is queued and what the sender may still send stay within the window. What a hook holds back
 * does not count, since it must not stall the sender.
 */
static void credit(struct http2_stream *stream, enum http2_side from)
{
    const struct http2_flow *flow = &stream->flows[from];
    nghttp2_session *session = session_of(stream, from);
    int32_t id = stream->ids[from];

    if (!id || nghttp2_session_get_stream_remote_close(session, id) != 0)
        return;

    size_t promised = (size_t)nghttp2_session_get_stream_local_window_size(session, id) +
                      (is_held(stream) && !stream->is_paused ? 0 : buffer_length(&flow->body));
    if (promised <= (http2_windows[from].first + flow->borrowed) / 2) {
        size_t more = resize_window(stream, from, promised) - promised;

        nghttp2_submit_window_update(session, 0, id, (int32_t)more);
    }
}

void http2_stream_give_data(struct http2_stream *stream, enum http2_side to, size_t size,
                            struct buffer *output)
{
    struct buffer *body = &stream->flows[other(to)].body;

    buffer_add(output, buffer_data(body), size);
    buffer_consume(body, size);
    refund(stream, size);
    credit(stream, other(to));
}

static ssize_t provide_body(nghttp2_session *session, int32_t id, uint8_t *data, size_t size,
                            uint32_t *flags, nghttp2_data_source *source, void *userdata)
{
    struct http2_stream *stream = source->ptr;
    enum http2_side to = session == session_of(stream, HTTP2_CLIENT) ? HTTP2_CLIENT : HTTP2_SERVER;
    struct http2_flow *flow = &stream->flows[other(to)];

    size = MIN(size, buffer_length(&flow->body));
    if (size > 0)
        *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (!flow->is_whole || buffer_length(&flow->body) > size)
        return size > 0 ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;

    size_t count;
    CLEANUP(freep) nghttp2_nv *trailers = list_fields(&flow->fields, to, &count);
    *flags |= NGHTTP2_DATA_FLAG_EOF | (count > 0 ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
    if (count > 0 && nghttp2_submit_trailer(session, id, trailers, count) < 0)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return (ssize_t)size;
}

static void submit_head(struct http2_stream *stream, enum http2_side from, bool is_interim)
{
    struct http2_flow *flow = &stream->flows[from];
    nghttp2_session *session = session_of(stream, other(from));
    const nghttp2_data_provider provider = {{.ptr = stream}, provide_body};
    const nghttp2_data_provider *body =
        flow->is_whole && buffer_length(&flow->body) == 0 ? NULL : &provider;
    int32_t id = stream->ids[HTTP2_CLIENT], result;
    size_t count;
    CLEANUP(freep) nghttp2_nv *list = list_fields(&flow->fields, other(from), &count);

    if (from == HTTP2_CLIENT)
        result = nghttp2_submit_request(session, NULL, list, count, body, stream);
    else if (is_interim)
        result = nghttp2_submit_headers(session, 0, id, NULL, list, count, NULL);
    else
        result = nghttp2_submit_response(session, id, list, count, body);
    if (result < 0)
        http2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR);
    else if (from == HTTP2_CLIENT)
        stream->ids[HTTP2_SERVER] = result;
    flow->has_head = !is_interim;
    flow->fields_size = 0;
    buffer_clear(&flow->fields);
}

static void drop_request_body(struct http2_stream *stream)
{
    refund(stream, buffer_length(&stream->flows[HTTP2_CLIENT].body));
    buffer_clear(&stream->flows[HTTP2_CLIENT].body);
    credit(stream, HTTP2_CLIENT);
}

/* Answers in the server's place, or resets the stream if the response has begun. */
static void answer_for_server(struct http2_stream *stream, struct http_answer *answer)
{
    struct http2_flow *response = &stream->flows[HTTP2_SERVER];

    if (response->has_head) {
        http2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR);
        return;
    }
    stream->is_dropped = response->is_whole = true;
    reset_side(stream, HTTP2_SERVER, NGHTTP2_CANCEL);
    drop_request_body(stream);
    buffer_clear(&response->fields);
    fields_add(&response->fields, ":status", TEXT_OF(answer->status));
    /* Without it, a curl that has given up its upload waits for the stream's end. */
    fields_add(&response->fields, "content-length", TEXT_OF(buffer_length(&answer->body)));
    fields_add(&response->fields, "content-type", answer->type);
    if (!stream->is_head_request)
        buffer_move(&response->body, &answer->body);
    submit_head(stream, HTTP2_SERVER, false);
}

static void refuse(struct http2_stream *stream, unsigned status, const char *text)
{
    CLEANUP(http_answer_clear) struct http_answer answer;

    http_answer_with_text(&answer, status, text);
    answer_for_server(stream, &answer);
}

static void refuse_as_too_large(struct http2_stream *stream, enum http2_side from)
{
    _Static_assert(FIELDS_SIZE_MAX == 65536, "the text below states the limit");
    if (from == HTTP2_CLIENT)
        refuse(stream, 431, "the request's head or trailers are longer than 65536 bytes");
    else
        refuse(stream, 502, BAD_RESPONSE);
}

static bool is_ignored(const struct http2_stream *stream, enum http2_side from)
{
    return stream->is_dropped || (!stream->ids[other(from)] && !is_held(stream) &&
                                  (from == HTTP2_SERVER || stream->flows[HTTP2_CLIENT].has_head));
}

void http2_stream_take_field(struct http2_stream *stream, enum http2_side from,
                             const struct field *field)
{
    struct http2_flow *flow = &stream->flows[from];
    size_t size = strlen(field->name) + strlen(field->value) + FIELD_OVERHEAD;

    if (is_ignored(stream, from) || flow->fields_size > FIELDS_SIZE_MAX)
        return;
    flow->fields_size += size;
    if (field_is(field, ":method"))
        stream->is_head_request = streq(field->value, "HEAD");
    /* nghttp2 refuses the other fields that are about one connection. */
    if (field_is(field, "proxy-authorization") || field_is(field, "proxy-authenticate") ||
        (flow->has_head && field_is(field, "host")))
        return;
    if (charge(stream, size))
        fields_add(&flow->fields, field->name, field->value);
}

static void pass_body(struct http2_stream *stream, enum http2_side from, struct buffer *piece,
                      bool is_last)
{
    stream->http2->hooks->body(stream->hooked, from, piece, is_last);
    buffer_move(&stream->flows[from].body, piece);
    nghttp2_session_resume_data(session_of(stream, other(from)), stream->ids[other(from)]);
}

void http2_stream_take_data(struct http2_stream *stream, enum http2_side from, const void *data,
                            size_t size)
{
    CLEANUP(buffer_clear) struct buffer piece = {0};

    if (!is_ignored(stream, from) && stream->flows[from].has_head && charge(stream, size)) {
        buffer_add(&piece, data, size);
        if (is_held(stream))
            buffer_move(&stream->flows[from].body, &piece);
        else
            pass_body(stream, from, &piece, false);
    }
}

static void pass_response_head(struct http2_stream *stream, bool is_last)
{
    struct http2_flow *flow = &stream->flows[HTTP2_SERVER];
    const char *status = fields_find(&flow->fields, ":status");
    bool is_interim = status && *status == '1';

    if (stream->http2->hooks->fields(stream->hooked, HTTP2_SERVER, &flow->fields, false) < 0) {
        refuse_as_too_large(stream, HTTP2_SERVER);
        return;
    }
    flow->is_whole = is_last;
    submit_head(stream, HTTP2_SERVER, is_interim);
}

static void pass_end(struct http2_stream *stream, enum http2_side from)
{
    struct http2_flow *flow = &stream->flows[from];
    CLEANUP(buffer_clear) struct buffer rest = {0};

    pass_body(stream, from, &rest, true);
    if (stream->http2->hooks->fields(stream->hooked, from, &flow->fields, true) < 0)
        refuse_as_too_large(stream, from);
    else
        flow->is_whole = true;
}

/* Gives 0 if the head may go, -EAGAIN to hold it back, or else the request has been answered. */
static int admit_request(struct http2_stream *stream, struct buffer *head, bool is_whole)
{
    struct http2 *http2 = stream->http2;
    struct buffer *body = &stream->flows[HTTP2_CLIENT].body;
    CLEANUP(http_answer_clear) struct http_answer answer = {0};
    size_t held = buffer_length(body);

    if (!http2->sessions[HTTP2_SERVER]) {
        refuse(stream, 502, http2->refusal ? http2->refusal : BAD_RESPONSE);
        http2_streams_take_no_more(http2);
        return -EPIPE;
    }
    if (!fields_find(head, ":path")) {
        refuse(stream, 501, "CONNECT is not served over HTTP/2");
        return -EOPNOTSUPP;
    }
    if (!stream->hooked)
        stream->hooked = http2->hooks->open(http2->userdata);

    int result = http2->hooks->request(stream->hooked, head, body, is_whole, &answer);

    refund(stream, held - buffer_length(body));
    stream->is_paused = result == -EINPROGRESS;
    stream->has_held_all = is_whole;
    if (result == -EACCES)
        answer_for_server(stream, &answer);
    else if (result < 0 && result != -EAGAIN && !stream->is_paused)
        refuse_as_too_large(stream, HTTP2_CLIENT);
    return stream->is_paused ? -EAGAIN : result;
}

static void hold_request(struct http2_stream *stream)
{
    struct http2_flow *request = &stream->flows[HTTP2_CLIENT];

    buffer_move(&stream->held_head, &request->fields);
    request->has_head = true;
    request->fields_size = 0;
    if (fields_find(&stream->held_head, "expect")) {
        fields_add(&stream->flows[HTTP2_SERVER].fields, ":status", "100");
        submit_head(stream, HTTP2_SERVER, true);
    }
}

static void pass_request_head(struct http2_stream *stream, bool is_last)
{
    struct http2_flow *request = &stream->flows[HTTP2_CLIENT];
    int result = admit_request(stream, &request->fields, is_last);

    if (result == -EAGAIN) {
        hold_request(stream);
    } else if (result == 0) {
        request->is_whole = is_last;
        submit_head(stream, HTTP2_CLIENT, false);
    }
}

/* Once it may go, its head, body and trailers take the way of any other request's. */
static void review_held_request(struct http2_stream *stream, bool is_last)
{
    struct http2_flow *request = &stream->flows[HTTP2_CLIENT];
    CLEANUP(buffer_clear) struct buffer body = {0}, trailers = {0};

    if (admit_request(stream, &stream->held_head, is_last) < 0)
        return;
    buffer_move(&body, &request->body);
    buffer_move(&trailers, &request->fields);
    buffer_move(&request->fields, &stream->held_head);
    request->is_whole = is_last && buffer_length(&body) + buffer_length(&trailers) == 0;
    submit_head(stream, HTTP2_CLIENT, false);
    if (stream->is_dropped || request->is_whole)
        return;
    buffer_move(&request->fields, &trailers);
    pass_body(stream, HTTP2_CLIENT, &body, false);
    if (is_last)
        pass_end(stream, HTTP2_CLIENT);
}

void http2_stream_review(struct http2_stream *stream)
{
    if (!stream->is_paused || stream->is_dropped)
        return;
    review_held_request(stream, stream->has_held_all);
    credit(stream, HTTP2_CLIENT);
}

void http2_stream_end_frame(struct http2_stream *stream, enum http2_side from,
                            const nghttp2_frame_hd *frame)
{
    const struct http2_flow *flow = &stream->flows[from];
    bool is_last = frame->flags & NGHTTP2_FLAG_END_STREAM;

    /* Padding, and what is ignored or held back, use up the window without entering the queue. */
    if (frame->type == NGHTTP2_DATA && !is_last)
        credit(stream, from);
    if (is_ignored(stream, from))
        return;
    if (flow->fields_size > FIELDS_SIZE_MAX)
        refuse_as_too_large(stream, from);
    else if (is_held(stream))
        review_held_request(stream, is_last);
    else if (flow->has_head && is_last)
        pass_end(stream, from);
    else if (!flow->has_head && frame->type == NGHTTP2_HEADERS)
        (from == HTTP2_CLIENT ? pass_request_head : pass_response_head)(stream, is_last);
}

/*
 * Once the server is done, a client that has its whole response is told to stop sending. One that
 * was refused here is not, since some releases of curl would lose the reason.
 */
static void stop_needless_request(const struct http2_stream *stream)
{
    if (stream->flows[HTTP2_SERVER].is_delivered && !stream->is_dropped &&
        !stream->ids[HTTP2_SERVER] &&
        nghttp2_session_get_stream_remote_close(session_of(stream, HTTP2_CLIENT),
                                                stream->ids[HTTP2_CLIENT]) == 0)
        reset_side(stream, HTTP2_CLIENT, NGHTTP2_NO_ERROR);
}

void http2_stream_note_delivery(struct http2_stream *stream)
{
    stream->flows[HTTP2_SERVER].is_delivered = true;
    stop_needless_request(stream);
}

void http2_stream_close(struct http2_stream *stream, enum http2_side side, uint32_t error)
{
    const struct http2_flow *request = &stream->flows[HTTP2_CLIENT];
    const struct http2_flow *response = &stream->flows[HTTP2_SERVER];

    stream->ids[side] = 0;
    if (!stream->ids[other(side)]) {
        http2_stream_free(stream);
    } else if (stream->is_dropped) {
        return;
    } else if (side == HTTP2_CLIENT) {
        if (!request->is_whole || !response->is_delivered)
            http2_stream_reset(stream, NGHTTP2_CANCEL);
    } else if (!response->is_whole) {
        /* With no error, a client might take a part of the response for the whole. */
        http2_stream_reset(stream, error == NGHTTP2_NO_ERROR ? NGHTTP2_INTERNAL_ERROR : error);
    } else {
        drop_request_body(stream);
        stop_needless_request(stream);
    }
}

void http2_stream_lose_server(struct http2_stream *stream)
{
    if (!stream->ids[HTTP2_SERVER])
        return;
    stream->ids[HTTP2_SERVER] = 0;
    if (stream->ids[HTTP2_CLIENT] && !stream->is_dropped && !stream->flows[HTTP2_SERVER].has_head)
        refuse(stream, 502, BAD_RESPONSE);
    http2_stream_close(stream, HTTP2_SERVER, NGHTTP2_INTERNAL_ERROR);
}

void http2_streams_take_no_more(struct http2 *http2)
{
    nghttp2_session *client = http2->sessions[HTTP2_CLIENT];

    if (client && !http2->is_winding_down)
        nghttp2_submit_goaway(client, 0, nghttp2_session_get_last_proc_stream_id(client),
                              NGHTTP2_NO_ERROR, NULL, 0);
    http2->is_winding_down = true;
}

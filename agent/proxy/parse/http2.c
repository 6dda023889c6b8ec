#include "agent/proxy/parse/http2.h"

#include "agent/proxy/parse/http2_stream.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/param.h>

#define FRAME_HEADER_SIZE 9
/* More frames than this pile up only for a peer that provokes them and does not read. */
#define QUEUED_FRAMES_MAX (20 * (size_t)HTTP2_STREAMS_MAX)

/* nghttp2 copies fields and bodies, so its memory is wiped as a buffer's is. */
static void wiping_free(void *memory, void *userdata)
{
    if (memory)
        explicit_bzero(memory, malloc_usable_size(memory));
    free(memory);
}

/*
 * Each session has a buffer for a whole frame. Bodies bypass it, so little of it is ever written,
 * and its pages need not be resident until then.
 */
static void *wiping_malloc(size_t size, void *userdata)
{
    char *memory = must(malloc(MAX(size, 1)));
    size_t page = (size_t)getpagesize(), skipped = -(uintptr_t)memory % page;

    if (size >= skipped + 2 * page)
        madvise(memory + skipped, (size - skipped) / page * page, MADV_DONTNEED);
    return memory;
}

static void *wiping_calloc(size_t count, size_t size, void *userdata)
{
    return allocate(count, size);
}

static void *wiping_realloc(void *memory, size_t size, void *userdata)
{
    void *moved = wiping_malloc(size, userdata);

    if (memory)
        memcpy(moved, memory, MIN(size, malloc_usable_size(memory)));
    wiping_free(memory, userdata);
    return moved;
}

static enum http2_side side_of(const struct http2 *http2, const nghttp2_session *session)
{
    return session == http2->sessions[HTTP2_CLIENT] ? HTTP2_CLIENT : HTTP2_SERVER;
}

/* NULL unless the frame is a part of a request or a response that is being relayed. */
static struct http2_stream *stream_of(nghttp2_session *session, const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA
               ? nghttp2_session_get_stream_user_data(session, frame->hd.stream_id)
               : NULL;
}

static bool is_request(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static int on_begin_fields(nghttp2_session *session, const nghttp2_frame *frame, void *http2)
{
    if (is_request(frame))
        http2_stream_open(http2, frame->hd.stream_id);
    return 0;
}

/* nghttp2 ends both texts with a zero, and lets no zero or line break through inside them. */
static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                    void *http2)
{
    struct http2_stream *stream = stream_of(session, frame);

    if (stream)
        http2_stream_take_field(stream, side_of(http2, session),
                                &(struct field){(const char *)name, (const char *)value});
    return 0;
}

/* Resets the stream. Older releases would leave the field out and go on. */
static int on_invalid_field(nghttp2_session *session, const nghttp2_frame *frame,
                            const uint8_t *name, size_t name_length, const uint8_t *value,
                            size_t value_length, uint8_t flags, void *http2)
{
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *http2)
{
    struct http2_stream *stream = nghttp2_session_get_stream_user_data(session, id);

    /* Only a stream's own window holds its sender back, so a stalled one stops no other. */
    nghttp2_session_consume_connection(session, size);
    if (stream)
        http2_stream_take_data(stream, side_of(http2, session), data, size);
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *http2)
{
    struct http2_stream *stream = stream_of(session, frame);

    if (stream)
        http2_stream_end_frame(stream, side_of(http2, session), &frame->hd);
    else if (frame->hd.type == NGHTTP2_GOAWAY && side_of(http2, session) == HTTP2_SERVER)
        http2_wind_down(http2);
    return 0;
}

/* nghttp2 answers what is not valid by itself, so its answer is how we learn of that. */
static bool reports_invalid_input(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR;
}

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *userdata)
{
    const struct http2 *http2 = userdata;

    if (side_of(http2, session) == HTTP2_CLIENT &&
        (error == NGHTTP2_ERR_HTTP_HEADER || error == NGHTTP2_ERR_HTTP_MESSAGING))
        http2->hooks->malformed(http2->userdata);
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *userdata)
{
    const struct http2 *http2 = userdata;
    struct http2_stream *stream = stream_of(session, frame);

    if (side_of(http2, session) != HTTP2_CLIENT)
        return 0;
    if (stream && frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        http2_stream_note_delivery(stream);
    else if (reports_invalid_input(frame))
        http2->hooks->malformed(http2->userdata);
    return 0;
}

/* nghttp2 closes the stream itself if the frame was to open it. */
static int on_frame_not_sent(nghttp2_session *session, const nghttp2_frame *frame, int error,
                             void *http2)
{
    struct http2_stream *stream = stream_of(session, frame);

    if (stream && !is_request(frame) && error == NGHTTP2_ERR_FRAME_SIZE_ERROR)
        http2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t error, void *http2)
{
    struct http2_stream *stream = nghttp2_session_get_stream_user_data(session, id);

    if (stream) {
        nghttp2_session_set_stream_user_data(session, id, NULL);
        http2_stream_close(stream, side_of(http2, session), error);
    }
    return 0;
}

/* A body goes from its queue straight to the output. */
static int on_send_data(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *header,
                        size_t size, nghttp2_data_source *source, void *userdata)
{
    struct http2 *http2 = userdata;

    buffer_reserve(http2->output, FRAME_HEADER_SIZE + size);
    buffer_add(http2->output, header, FRAME_HEADER_SIZE);
    http2_stream_give_data(source->ptr, side_of(http2, session), size, http2->output);
    /* Or nghttp2 would go on to the next frame, however much has been written. */
    return NGHTTP2_ERR_PAUSE;
}

static nghttp2_session_callbacks *make_callbacks(void)
{
    nghttp2_session_callbacks *callbacks = NULL;

    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_begin_headers_callback(must(callbacks), on_begin_fields);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_not_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, on_send_data);
    return callbacks;
}

static nghttp2_option *make_options(void)
{
    nghttp2_option *options = NULL;

    nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(must(options), true);
    nghttp2_option_set_no_closed_streams(options, true);
    nghttp2_option_set_max_send_header_block_length(options, 4 * FIELDS_SIZE_MAX);
#if NGHTTP2_VERSION_NUM >= 0x013200
    /* Servers do send values with a space at the end, and clients take them. */
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, true);
#endif
    return options;
}

static void open_session(struct http2 *http2, enum http2_side side)
{
    static nghttp2_mem memory = {NULL, wiping_malloc, wiping_free, wiping_calloc, wiping_realloc};
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HTTP2_STREAMS_MAX},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, http2_windows[side].first},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, FIELDS_SIZE_MAX},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    nghttp2_session_callbacks *callbacks = make_callbacks();
    nghttp2_option *options = make_options();
    nghttp2_session **session = &http2->sessions[side];

    if (side == HTTP2_CLIENT)
        nghttp2_session_server_new3(session, callbacks, http2, options, &memory);
    else
        nghttp2_session_client_new3(session, callbacks, http2, options, &memory);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    /* Some clients take the last setting from a server as an error. */
    nghttp2_submit_settings(must(*session), 0, settings, COUNT(settings) - (side == HTTP2_CLIENT));
    nghttp2_session_set_local_window_size(
        *session, 0, 0, (int32_t)(HTTP2_STREAMS_MAX * http2_windows[HTTP2_SERVER].most));
}

struct http2 *http2_new(const struct http2_hooks *hooks, void *userdata, struct http2_room *room,
                        const char *refusal)
{
    struct http2 *http2 = allocate(1, sizeof(*http2));

    *http2 = (struct http2){hooks, userdata, room, copy_text(refusal)};
    open_session(http2, HTTP2_CLIENT);
    if (!refusal)
        open_session(http2, HTTP2_SERVER);
    return http2;
}

static void close_sessions(struct http2 *http2)
{
    for (size_t i = 0; i < COUNT(http2->sessions); i++)
        nghttp2_session_del(take_ptr(&http2->sessions[i]));
    for (struct http2_stream *stream = LIST_FIRST(&http2->streams), *next; stream; stream = next) {
        next = LIST_NEXT(stream, link);
        http2_stream_free(stream);
    }
}

void http2_free(struct http2 *http2)
{
    if (!http2)
        return;
    close_sessions(http2);
    free(http2->refusal);
    free(http2);
}

void http2_wind_down(struct http2 *http2)
{
    http2_streams_take_no_more(http2);
}

void http2_review(struct http2 *http2)
{
    struct http2_stream *stream;

    LIST_FOREACH (stream, &http2->streams, link)
        http2_stream_review(stream);
}

void http2_lose_server(struct http2 *http2)
{
    nghttp2_session_del(take_ptr(&http2->sessions[HTTP2_SERVER]));
    for (struct http2_stream *stream = LIST_FIRST(&http2->streams), *next; stream; stream = next) {
        next = LIST_NEXT(stream, link);
        http2_stream_lose_server(stream);
    }
    http2_wind_down(http2);
}

/* Drops a side whose session has failed or is over. */
static void review(struct http2 *http2, enum http2_side side, bool failed)
{
    nghttp2_session *session = http2->sessions[side];

    if (!failed && nghttp2_session_get_outbound_queue_size(session) <= QUEUED_FRAMES_MAX &&
        (nghttp2_session_want_read(session) || nghttp2_session_want_write(session)))
        return;
    if (side == HTTP2_CLIENT)
        close_sessions(http2);
    else
        http2_lose_server(http2);
}

void http2_read(struct http2 *http2, enum http2_side from, struct buffer *input)
{
    if (http2->sessions[from] && buffer_length(input) > 0) {
        ssize_t result = nghttp2_session_mem_recv(
            http2->sessions[from], (const uint8_t *)buffer_data(input), buffer_length(input));

        if (result < 0 && from == HTTP2_CLIENT)
            http2->hooks->malformed(http2->userdata);
        review(http2, from, result < 0);
    }
    buffer_clear(input);
}

/* Gives a negative number after a failure, and 0 if nothing is due. */
static ssize_t write_frame(struct http2 *http2, enum http2_side to, struct buffer *output)
{
    size_t before = buffer_length(output);
    const uint8_t *data;

    http2->output = output;

    ssize_t size = nghttp2_session_mem_send(http2->sessions[to], &data);
    http2->output = NULL;
    if (size < 0)
        return size;
    buffer_add(output, data, (size_t)size);
    return (ssize_t)(buffer_length(output) - before);
}

bool http2_write(struct http2 *http2, enum http2_side to, struct buffer *output, size_t enough)
{
    size_t before = buffer_length(output);
    ssize_t size = 1;

    if (!http2->sessions[to])
        return false;
    while (size > 0 && buffer_length(output) < enough)
        size = write_frame(http2, to, output);
    review(http2, to, size < 0);
    return buffer_length(output) > before;
}

enum http2_state http2_state(const struct http2 *http2)
{
    const struct http2_stream *first = LIST_FIRST(&http2->streams);

    if (!first)
        return http2->sessions[HTTP2_CLIENT] ? HTTP2_IDLE : HTTP2_DONE;
    return http2->n_streams == 1 && !first->flows[HTTP2_CLIENT].has_head ? HTTP2_IN_HEAD
                                                                         : HTTP2_BUSY;
}

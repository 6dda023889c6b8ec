/* One request and its response in the HTTP/2 relay. Only http2.c and http2_stream.c use this. */
#pragma once

#include "agent/proxy/parse/http2_hooks.h"

#include <nghttp2/nghttp2.h>
#include <sys/queue.h>

/* Arrays of two are indexed by side. */
struct http2 {
    const struct http2_hooks *hooks;
    void *userdata;
    struct http2_room *room;
    char *refusal;
    nghttp2_session *sessions[2]; /* NULL once that side is gone */
    LIST_HEAD(, http2_stream) streams;
    size_t n_streams;
    struct buffer *output; /* during http2_write() */
    bool is_winding_down;
};

/* What a side may send ahead on one stream. */
extern const struct http2_window {
    size_t first, most;
} http2_windows[2];

/* What one side sends, on its way to the other. */
struct http2_flow {
    struct buffer fields; /* the head that is being read; later, the trailers */
    size_t fields_size;   /* as RFC 9113 counts it */
    struct buffer body;
    size_t borrowed; /* by how much the sender's window has grown */
    bool has_head, is_whole, is_delivered;
};

/* It is freed when it is open on neither side. */
struct http2_stream {
    LIST_ENTRY(http2_stream) link;
    struct http2 *http2;
    int32_t ids[2]; /* 0 while it is not open there */
    struct http2_flow flows[2];
    struct buffer held_head; /* of a request that is held back; its flow has the body as it came */
    void *hooked;
    size_t charged; /* against the room */
    bool is_head_request;
    bool is_paused, has_held_all; /* of a request that is held back */
    bool is_dropped; /* it was reset or answered here, and what still arrives is ignored */
};

/* The client has begun a request. */
void http2_stream_open(struct http2 *http2, int32_t id);
void http2_stream_free(struct http2_stream *stream);

/* What arrives from a side. http2_stream_end_frame() takes each whole HEADERS or DATA frame. */
void http2_stream_take_field(struct http2_stream *stream, enum http2_side from,
                             const struct field *field);
void http2_stream_take_data(struct http2_stream *stream, enum http2_side from, const void *data,
                            size_t size);
void http2_stream_end_frame(struct http2_stream *stream, enum http2_side from,
                            const nghttp2_frame_hd *frame);

/* Puts a paused request to the hook again. */
void http2_stream_review(struct http2_stream *stream);

/* Moves the start of the body that is on its way to that side. */
void http2_stream_give_data(struct http2_stream *stream, enum http2_side to, size_t size,
                            struct buffer *output);

/* The end of the response has been written. */
void http2_stream_note_delivery(struct http2_stream *stream);

/* Resets it on both sides. */
void http2_stream_reset(struct http2_stream *stream, uint32_t error);

/* It is no longer open on that side. It may be gone afterwards. */
void http2_stream_close(struct http2_stream *stream, enum http2_side side, uint32_t error);

/* The same for a server that has left without a word. */
void http2_stream_lose_server(struct http2_stream *stream);

/* Tells the client, once, to open no more. */
void http2_streams_take_no_more(struct http2 *http2);

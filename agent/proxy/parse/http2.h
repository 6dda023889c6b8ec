/*
 * Relays HTTP/2 between a client and a server, stream for stream, with an nghttp2 session towards
 * each. No frame is passed on as it came: fields and bodies go through the hooks and are framed
 * anew.
 */
#pragma once

#include "agent/proxy/parse/http2_hooks.h"

enum http2_state {
    HTTP2_IDLE,
    HTTP2_IN_HEAD, /* of the only request */
    HTTP2_BUSY,
    HTTP2_DONE,
};

struct http2;

/*
 * With a `refusal` there is no server, and the first request gets that text in a 502.
 */
struct http2 *http2_new(const struct http2_hooks *hooks, void *userdata, struct http2_room *room,
                        const char *refusal);

/* Accepts NULL. */
void http2_free(struct http2 *http2);

/* Consumes all of the input. */
void http2_read(struct http2 *http2, enum http2_side from, struct buffer *input);

/* Adds what is due, until `output` has `enough` bytes. Gives true if it added any. */
bool http2_write(struct http2 *http2, enum http2_side to, struct buffer *output, size_t enough);

/* Puts the paused requests to the hook again. */
void http2_review(struct http2 *http2);

/* Nothing more will come from the server. Responses that are whole still go to the client. */
void http2_lose_server(struct http2 *http2);

/* Tells the client to start no more requests. */
void http2_wind_down(struct http2 *http2);

enum http2_state http2_state(const struct http2 *http2);

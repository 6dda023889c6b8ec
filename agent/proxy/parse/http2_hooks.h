/* What the HTTP/2 relay is given by its user. */
#pragma once

#include "agent/proxy/parse/answer.h"
#include "agent/proxy/parse/fields.h"

#define HTTP2_STREAMS_MAX 100

enum http2_side {
    HTTP2_CLIENT,
    HTTP2_SERVER,
};

struct http2_hooks {
    /* Gives the `stream` of the next four, which is not NULL. */
    void *(*open)(void *userdata);
    /*
     * Changes a request's head. -EAGAIN leaves it as it is and holds the request back, and the call
     * comes again as `body` grows, until it `is_whole`. The hook may empty that. -EINPROGRESS also
     * stops the client from sending more, until http2_review(). With -EACCES the client gets the
     * answer. Any other error means that the head has become too large.
     */
    int (*request)(void *stream, struct buffer *head, struct buffer *body, bool is_whole,
                   struct http_answer *answer);
    /* These two change all else that is passed on. An error means that the fields are too large. */
    int (*fields)(void *stream, enum http2_side from, struct buffer *fields, bool are_trailers);
    void (*body)(void *stream, enum http2_side from, struct buffer *piece, bool is_last);
    void (*close)(void *stream);
    /* The client has sent something that is not valid. */
    void (*malformed)(void *userdata);
};

/* What is left for the streams of all the relays that share it. */
struct http2_room {
    size_t bytes;   /* to hold. A stream that needs more is reset */
    size_t windows; /* to grow by. Without any, a stream is only slower */
};

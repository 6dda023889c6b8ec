/*
 * One HTTP/1 message, read as its bytes arrive. Nothing is passed on as it came: the head is
 * written anew and the body framed anew, so the next hop cannot see other boundaries than we did.
 */
#pragma once

#include "agent/proxy/parse/fields.h"

#ifdef HAVE_LLHTTP
#include <llhttp.h>
typedef llhttp_t http_parser;
#else
#include <http_parser.h>
#endif

enum message_phase {
    MESSAGE_HEAD,
    MESSAGE_BODY,
    MESSAGE_DONE,
};

enum message_kind {
    MESSAGE_REQUEST,
    MESSAGE_RESPONSE,
    MESSAGE_RESPONSE_TO_HEAD, /* or to CONNECT: no body follows */
};

/* The members after `phase` are known once the head has been read. */
struct message {
    http_parser parser;
    enum message_kind kind;
    struct buffer
        start; /* a request's method, then the target or reason, each ending with a zero */
    struct buffer fields;
    struct buffer trailers; /* whole once the message is done */
    void *options;          /* the names that Connection lists, for tfind() */
    struct buffer *body;
    bool in_method, in_value;
    bool head_end_is_left; /* in the input, though llhttp has read it */
    enum message_phase phase;

    const char *method;
    unsigned status, minor_version;
    bool keep_alive, upgrade, chunked, has_length, is_bodiless;
    uint64_t length;
};

/* Makes a zeroed or used message ready for the next. */
void message_start(struct message *message, enum message_kind kind);
void message_clear(struct message *message);

/*
 * Consumes input until it runs out or the phase changes, adding body bytes to `body`. Gives
 * -EBADMSG or, for a head or trailers that are too long, -EMSGSIZE.
 */
int message_read(struct message *message, struct buffer *input, struct buffer *body);

/* No more input will come. Gives -EBADMSG unless that is how this message ends. */
int message_end_input(struct message *message);

/* A request's target, or a response's reason phrase. Texts are valid until the next start. */
const char *message_target(const struct message *message);

/* Whether the field is about this connection or the framing, so that a proxy writes its own. */
bool message_field_is_local(const struct message *message, const struct field *field);

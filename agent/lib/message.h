/* The one bounded buffer that builds and reads every message. Never exits, raises no signal. */
#pragma once

#include "agent/lib/cleanup.h"
#include "agent/lib/protocol.h"

#define WIRE_LENGTH_MAX ((size_t)16 << 20)

/* Starts zeroed, or as WIRE_MESSAGE(type). Owns its fields and descriptors. */
struct wire_message {
    struct wire_header header;
    char *fields;
    size_t capacity;
    size_t progress; /* bytes sent or received so far, the header included */
    int fds[WIRE_FDS_MAX];
    size_t n_fds;
    int error; /* of the first addition that failed; wire_send() gives it */
};

#define WIRE_MESSAGE(kind) ((struct wire_message){.header = {WIRE_VERSION, (kind)}})

/* Wipes and frees the fields, closes the descriptors, and leaves the message zeroed. */
void wire_clear(struct wire_message *message);

/* A NULL text adds nothing. */
void wire_add(struct wire_message *message, enum wire_tag tag, const char *text);
void wire_add_all(struct wire_message *message, enum wire_tag tag, const char *const *texts);
void wire_add_number(struct wire_message *message, enum wire_tag tag, int number);
/* Adds a copy of the descriptor. */
void wire_add_fd(struct wire_message *message, int fd);

/* The next text with this tag after `previous`, which is NULL for the first. */
const char *wire_next(const struct wire_message *message, enum wire_tag tag, const char *previous);

/* NOLINTBEGIN(bugprone-macro-parentheses): `text` is a name to declare. */
#define WIRE_EACH(text, message, tag) \
    for (const char *text = wire_next(message, tag, NULL); (text); \
         (text) = wire_next(message, tag, text))
/* NOLINTEND(bugprone-macro-parentheses) */

const char *wire_get(const struct wire_message *message, enum wire_tag tag);

/* Every text with this tag, then NULL. The caller frees the array; the message owns the texts. */
const char **wire_get_all(const struct wire_message *message, enum wire_tag tag);

/* The value of a field's text, or -1 unless it is a number from 0 to INT_MAX. */
int wire_number(const char *text);

/* On a non-blocking socket these two give -EAGAIN, and carry on when they are called again. */
int wire_send(int fd, struct wire_message *message);

/* Gives -ECONNRESET at the end of the stream, and -EMSGSIZE for fields longer than the limit. */
int wire_receive(int fd, struct wire_message *message, size_t limit);

/* Sends a message with one field, or none if the text is NULL. */
int wire_send_text(int fd, enum wire_type type, const char *text);
int wire_send_number(int fd, enum wire_type type, int number);

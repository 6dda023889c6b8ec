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

/* Replaces `to`, and leaves `from` zeroed. */
void wire_move(struct wire_message *to, struct wire_message *from);

/* A NULL text adds nothing. */
void wire_add(struct wire_message *message, char tag, const char *text);
void wire_add_all(struct wire_message *message, char tag, const char *const *texts);
void wire_add_number(struct wire_message *message, char tag, int number);
void wire_add_format(struct wire_message *message, char tag, const char *format, ...)
    PRINTF_LIKE(3);
/* Adds all the texts of another message. */
void wire_append(struct wire_message *message, const struct wire_message *from);
/* Adds the texts that another message has with this tag. */
void wire_copy(struct wire_message *message, const struct wire_message *from, char tag);
void wire_add_bits(struct wire_message *message, char tag, uint64_t bits);
/* Adds a copy of the descriptor. */
void wire_add_fd(struct wire_message *message, int fd);
/* Adds what a call has opened and closes it; or passes on that call's negative errno. */
int wire_give_fd(struct wire_message *message, int fd);

/* The next text with this tag after `previous`, which is NULL for the first. */
const char *wire_next(const struct wire_message *message, char tag, const char *previous);

/* NOLINTBEGIN(bugprone-macro-parentheses): `text` is a name to declare. */
#define WIRE_EACH(text, message, tag) \
    for (const char *text = wire_next(message, tag, NULL); (text); \
         (text) = wire_next(message, tag, text))
/* NOLINTEND(bugprone-macro-parentheses) */

const char *wire_get(const struct wire_message *message, char tag);

/* Every text with this tag, then NULL. The caller frees the array; the message owns the texts. */
const char **wire_get_all(const struct wire_message *message, char tag);

/* The value of a field's text, or -1 unless it is a number from 0 to INT_MAX. */
int wire_number(const char *text);
bool wire_has(const struct wire_message *message, char tag, const char *text);
/* The field as a set of flags or an id; 0 if it is missing. */
uint64_t wire_get_bits(const struct wire_message *message, char tag);

/* On a non-blocking socket these two give -EAGAIN, and carry on when they are called again. */
int wire_send(int fd, struct wire_message *message);

/* Gives -ECONNRESET at the end of the stream, and -EMSGSIZE for fields longer than the limit. */
int wire_receive(int fd, struct wire_message *message, size_t limit);

/* Makes an answer of a result: WIRE_DONE, or WIRE_REFUSED with the errno and the error, if any. */
void wire_set_result(struct wire_message *answer, int result, const char *error);
/* The reverse. The caller frees *error, which is set on any failure. */
int wire_get_result(const struct wire_message *answer, char **error);

/* Sends a message with one field, or none if the text is NULL. */
int wire_send_text(int fd, uint16_t type, const char *text);
int wire_send_number(int fd, uint16_t type, int number);

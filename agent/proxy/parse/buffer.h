/*
 * A queue of bytes. It starts zeroed, and holds no memory while it is empty. Any of them may carry
 * a credential, so all that was committed is wiped before its memory is freed.
 */
#pragma once

#include "agent/lib/cleanup.h"

struct buffer {
    char *memory;
    size_t start, end, capacity;
};

static inline char *buffer_data(const struct buffer *buffer)
{
    return buffer->memory ? buffer->memory + buffer->start : NULL;
}

static inline size_t buffer_length(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

void buffer_clear(struct buffer *buffer);

/* Room for `size` more bytes. buffer_commit() says how many were put there. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* Take bytes off the start, and off the end. */
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_cut(struct buffer *buffer, size_t size);

/* Takes all of `from` to the end of `to`. */
void buffer_move(struct buffer *to, struct buffer *from);

#include "agent/proxy/parse/buffer.h"

#include <stdarg.h>

#define CAPACITY_MIN 512

void buffer_clear(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){.failed = buffer->failed};
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    size_t length = buffer_length(buffer);

    if (buffer->memory && buffer->capacity - buffer->end >= size)
        return buffer->memory + buffer->end;

    size_t capacity = length + (size > length ? size : length) + CAPACITY_MIN;
    char *memory = malloc(capacity);
    if (!memory) {
        buffer->failed = true;
        return NULL;
    }
    if (buffer->memory)
        memcpy(memory, buffer_data(buffer), length);
    free(buffer->memory);
    *buffer = (struct buffer){memory, 0, length, capacity, buffer->failed};
    return memory + length;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
    buffer->end += size;
    if (buffer_length(buffer) == 0)
        buffer_clear(buffer);
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    char *room = size > 0 ? buffer_reserve(buffer, size) : NULL;

    if (room) {
        memcpy(room, data, size);
        buffer_commit(buffer, size);
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    buffer_add(buffer, text, (size_t)length);
    free(text);
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->start += size;
    buffer_commit(buffer, 0);
}

void buffer_cut(struct buffer *buffer, size_t size)
{
    buffer->end -= size;
    buffer_commit(buffer, 0);
}

void buffer_move(struct buffer *to, struct buffer *from)
{
    bool failed = to->failed || from->failed;

    if (to->memory) {
        buffer_add(to, buffer_data(from), buffer_length(from));
    } else {
        *to = *from;
        from->memory = NULL;
    }
    to->failed |= failed;
    buffer_clear(from);
}

#include "agent/proxy/parse/buffer.h"

#include <stdarg.h>

#define CAPACITY_MIN 512

void buffer_clear(struct buffer *buffer)
{
    if (buffer->memory)
        explicit_bzero(buffer->memory, buffer->end);
    free(buffer->memory);
    *buffer = (struct buffer){0};
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    size_t length = buffer_length(buffer);

    if (buffer->memory && buffer->capacity - buffer->end >= size)
        return buffer->memory + buffer->end;

    size_t capacity = length + (size > length / 4 ? size : length / 4) + CAPACITY_MIN;
    char *memory = must(malloc(capacity));
    if (buffer->memory)
        memcpy(memory, buffer_data(buffer), length);
    buffer_clear(buffer);
    *buffer = (struct buffer){memory, 0, length, capacity};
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
    if (size > 0) {
        memcpy(buffer_reserve(buffer, size), data, size);
        buffer_commit(buffer, size);
    }
}

/* Not vasprintf(), which leaves copies behind as its text grows. */
void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    va_start(arguments, format);
    vsnprintf(buffer_reserve(buffer, (size_t)length + 1), (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer_commit(buffer, (size_t)length);
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->start += size;
    buffer_commit(buffer, 0);
}

void buffer_cut(struct buffer *buffer, size_t size)
{
    buffer->end -= size;
    if (size > 0)
        explicit_bzero(buffer->memory + buffer->end, size);
    buffer_commit(buffer, 0);
}

void buffer_move(struct buffer *to, struct buffer *from)
{
    if (to->memory) {
        buffer_add(to, buffer_data(from), buffer_length(from));
    } else {
        *to = *from;
        from->memory = NULL;
    }
    buffer_clear(from);
}

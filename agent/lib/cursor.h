/* Reads binary input without ever passing its end. After a shortfall every read gives nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *data;
    size_t left;
    bool fell_short;
};

/* The next `size` bytes, as a cursor of their own. */
static inline struct cursor cursor_take(struct cursor *cursor, size_t size)
{
    struct cursor part = {cursor->data, size};

    if (cursor->fell_short || size > cursor->left)
        return *cursor = (struct cursor){.fell_short = true};
    if (size > 0)
        cursor->data += size;
    cursor->left -= size;
    return part;
}

/* A big-endian number of up to four bytes. */
static inline uint32_t cursor_number(struct cursor *cursor, size_t size)
{
    struct cursor bytes = cursor_take(cursor, size);
    uint32_t number = 0;

    for (size_t i = 0; i < bytes.left; i++)
        number = number << 8 | bytes.data[i];
    return number;
}

/* Bytes that follow their own length, which takes `size` bytes. */
static inline struct cursor cursor_counted(struct cursor *cursor, size_t size)
{
    return cursor_take(cursor, cursor_number(cursor, size));
}

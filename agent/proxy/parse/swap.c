#include "agent/proxy/parse/swap.h"

/* Gives the offset after the last replacement. */
static size_t replace(const struct swap *swap, char *data, size_t size, size_t *count)
{
    size_t done = 0;

    for (char *found; (found = memmem(data + done, size - done, swap->from, swap->length));) {
        memcpy(found, swap->to, swap->length);
        done = (size_t)(found - data) + swap->length;
        ++*count;
    }
    return done;
}

size_t swap_whole(const struct swap *swap, char *data, size_t size)
{
    size_t count = 0;

    if (size > 0)
        replace(swap, data, size, &count);
    return count;
}

size_t swap_piece(struct swap *swap, struct buffer *piece, bool is_last)
{
    size_t count = 0;

    buffer_move(&swap->held, piece);
    buffer_move(piece, &swap->held);

    char *data = buffer_data(piece);
    size_t size = buffer_length(piece);
    size_t tail = size > 0 ? size - replace(swap, data, size, &count) : 0;

    if (tail >= swap->length)
        tail = swap->length - 1;
    while (tail > 0 && (is_last || memcmp(data + size - tail, swap->from, tail) != 0))
        tail--;
    if (tail > 0) {
        buffer_add(&swap->held, data + size - tail, tail);
        buffer_cut(piece, tail);
    }
    return count;
}

int swap_resizing(const char *from, const char *to, struct buffer *text, size_t limit)
{
    CLEANUP(buffer_clear) struct buffer made = {0};
    const char *rest = buffer_data(text), *found;
    size_t left = buffer_length(text);

    while (left > 0 && (found = memmem(rest, left, from, strlen(from)))) {
        buffer_add(&made, rest, (size_t)(found - rest));
        buffer_add(&made, to, strlen(to));
        left -= (size_t)(found - rest) + strlen(from);
        rest = found + strlen(from);
        if (buffer_length(&made) + left > limit)
            return -EMSGSIZE;
    }
    if (left == buffer_length(text))
        return 0;
    buffer_add(&made, rest, left);
    buffer_clear(text);
    buffer_move(text, &made);
    return 0;
}

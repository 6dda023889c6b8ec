/* Replaces one text by another of the same length, in a stream that arrives in any pieces. */
#pragma once

#include "agent/proxy/parse/buffer.h"

/* The texts are the caller's, and not empty. Clear `held` when done. */
struct swap {
    const char *from, *to;
    size_t length;
    struct buffer held;
};

/* In place. Both give the number of replacements. */
size_t swap_whole(const struct swap *swap, char *data, size_t size);

/* Takes the next piece, and leaves what can be passed on: all but an end that might start `from`.
 */
size_t swap_piece(struct swap *swap, struct buffer *piece, bool is_last);

/* For texts of different lengths. Gives -EMSGSIZE if the result would pass `limit` bytes. */
int swap_resizing(const char *from, const char *to, struct buffer *text, size_t limit);

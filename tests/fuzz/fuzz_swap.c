/* A text to replace, a newline, and a stream, cut into pieces whose size the last byte gives. */
#include "agent/proxy/parse/swap.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *from = fuzz_text(data, size);
    char *stream = fuzz_cut(from);
    CLEANUP(freep) char *to = strdup(from);
    CLEANUP(buffer_clear) struct buffer passed = {0};
    struct swap swap = {from, to, strlen(from)};
    size_t length = strlen(stream), count = 0;

    if (swap.length == 0 || length == 0)
        return 0;
    memset(to, 'x', (swap.length + 1) / 2);
    for (size_t at = 0, step = data[size - 1] % 16U + 1; at < length; at += step) {
        CLEANUP(buffer_clear) struct buffer piece = {0};
        bool is_last = step >= length - at;

        buffer_add(&piece, stream + at, is_last ? length - at : step);
        count += swap_piece(&swap, &piece, is_last);
        buffer_move(&passed, &piece);
    }
    buffer_clear(&swap.held);

    /* Where the cuts fall makes no difference. */
    REQUIRE(swap_whole(&swap, stream, length) == count);
    REQUIRE(buffer_length(&passed) == length && memcmp(buffer_data(&passed), stream, length) == 0);
    return 0;
}

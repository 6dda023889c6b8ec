/* A gRPC body, read a byte at a time and all at once. */
#include "agent/lib/cursor.h"
#include "agent/proxy/parse/grpc.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct grpc_position whole = {0}, bytewise = {0};
    struct cursor input = {data, size};
    bool at_end = true;

    while (input.left > 0) {
        cursor_take(&input, 1);
        cursor_counted(&input, 4);
    }
    for (size_t i = 0; i < size; i++)
        at_end = grpc_advance(&bytewise, data + i, 1);
    REQUIRE(at_end == !input.fell_short);
    REQUIRE(grpc_advance(&whole, data, size) == at_end);
    return 0;
}

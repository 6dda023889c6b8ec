/* A repository's index. */
#include "managed/gitindex.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct gitindex index;
    size_t count = 0;

    for (gitindex_open(&index, data, size); gitindex_next(&index); count++)
        REQUIRE(count < size / 40 && *index.path && index.at <= data + size);
    return 0;
}

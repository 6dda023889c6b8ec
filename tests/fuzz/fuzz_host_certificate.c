/* The key that a client of paddock-keys says a server has shown. */
#include "agent/keys/host_certificate.h"
#include "tests/fuzz/fuzz.h"

static bool is_within(struct cursor part, const uint8_t *data, size_t size)
{
    return part.data >= data && part.left <= size - (size_t)(part.data - data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct host_certificate read;

    if (!host_certificate_read((struct cursor){data, size}, 1, &read))
        return 0;
    REQUIRE(is_within(read.key_fields, data, size) && is_within(read.principals, data, size) &&
            is_within(read.authority, data, size));
    REQUIRE(!host_certificate_read((struct cursor){data, size - 1}, 1, &read));
    REQUIRE(host_certificate_read((struct cursor){data, size}, UINT64_MAX, &read) &&
            !read.is_in_force);
    return 0;
}

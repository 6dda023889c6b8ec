/* The first bytes of a tunnel. */
#include "agent/proxy/parse/hello.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct domain_host name, early_name;
    enum hello_kind kind = hello_read(data, size, &name);
    enum hello_kind early =
        hello_read(data, size > 0 ? size - 1 - data[size - 1] % size : 0, &early_name);

    /* How the bytes are split into packets must not change the verdict. */
    REQUIRE(early == HELLO_INCOMPLETE || early == kind);
    REQUIRE(early != HELLO_NAMED || streq(name.name, early_name.name));
    REQUIRE(kind != HELLO_NAMED || !domain_pattern_problem(name.name));
    REQUIRE(hello_protocols(data, size) <= (HELLO_HTTP1 | HELLO_HTTP2));
    return 0;
}

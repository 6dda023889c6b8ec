/* The first bytes from a SOCKS5 client or server. */
#include "agent/proxy/parse/socks.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(buffer_clear) struct buffer written = {0};
    struct socks_message message, again;
    enum socks_method method;
    int length = socks_read_message(data, size, &message);

    REQUIRE(socks_read_greeting(data, size, &method) <= (int)size && length <= (int)size);
    if (length < 0)
        return 0;
    REQUIRE(socks_read_message(data, (size_t)length - 1, &again) == -EAGAIN);
    REQUIRE(strlen(message.host.name) <= DOMAIN_NAME_MAX);
    if (!message.has_valid_host)
        return 0;

    /* What goes to a parent proxy names the host that was checked. */
    socks_write_message(&written, message.code, &message.host, message.port);
    REQUIRE(socks_read_message(buffer_data(&written), buffer_length(&written), &again) ==
            (int)buffer_length(&written));
    REQUIRE(streq(again.host.name, message.host.name) && again.port == message.port);
    return 0;
}

/* A message's bytes, which arrive on a socket in two parts. */
#include "agent/lib/environment.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

#define LIMIT 2048

static void read_fields(const struct wire_message *message)
{
    static const char *const environment[] = {"PATH=/bin", "A=", "=", "B", NULL};
    size_t total = 0;

    for (int tag = 'A'; tag <= 'Z'; tag++) {
        CLEANUP(freep) const char **texts = wire_get_all(message, (enum wire_tag)tag);

        for (const char **text = texts; *text; text++) {
            total += strlen(*text) + 2;
            REQUIRE(wire_number(*text) >= -1);
        }
    }
    REQUIRE(total <= message->header.length && message->header.length <= LIMIT);
    free(environment_apply(message, environment));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(wire_clear) struct wire_message message = {0};
    size_t first = size > 0 ? data[size - 1] % size : 0;
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(write(ends[0], data, first) == (ssize_t)first);

    int r = wire_receive(ends[1], &message, LIMIT);
    REQUIRE(write(ends[0], data + first, size - first) == (ssize_t)(size - first));
    close(ends[0]);
    if (r == -EAGAIN)
        r = wire_receive(ends[1], &message, LIMIT);
    close(ends[1]);
    REQUIRE(r != -EAGAIN);
    if (r == 0)
        read_fields(&message);
    return 0;
}

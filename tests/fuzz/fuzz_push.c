/* The commands of a push, read all at once and as they trickle in. */
#include "agent/lib/cleanup.h"
#include "agent/proxy/parse/push.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(push_clear) struct push whole = {0}, bytewise = {0};
    CLEANUP(buffer_clear) struct buffer refusal = {0};
    const char *problem;
    int result = -EAGAIN;

    for (size_t i = 0; i <= size && result == -EAGAIN; i++)
        result = push_read(&bytewise, (const char *)data, i, &problem);
    REQUIRE(push_read(&whole, (const char *)data, size, &problem) == result);
    REQUIRE((result == -EBADMSG) == (problem != NULL) && whole.count == bytewise.count);
    for (size_t i = 0; i < whole.count; i++)
        REQUIRE(starts_with(whole.commands[i].ref, "refs/") &&
                !strpbrk(whole.commands[i].ref, " \n"));
    push_write_refusal(&whole, &refusal);
    return 0;
}

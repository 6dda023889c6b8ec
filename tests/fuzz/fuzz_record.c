/* Text on its way into a record: a command, or what sshd says of a key. */
#include "agent/lib/audit/ssh_key.h"
#include "agent/lib/redact/redact.h"
#include "tests/fuzz/fuzz.h"

/* Nothing that is hidden reaches past a line's end. Without quotes, nor past an operator. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *text = fuzz_text(data, size);
    CLEANUP(freep) char *redacted = redact_script(text);
    const struct ssh_key key = ssh_key_describe(text);
    const char *syntax = strpbrk(text, "'\"\\#<") ? "\n" : " \t\n;&|>()`";
    const char *before = text, *after = redacted;

    while ((before = strpbrk(before, syntax))) {
        after = strpbrk(after, syntax);
        REQUIRE(after && *after++ == *before++);
    }
    REQUIRE(!*key.fingerprint || strlen(key.fingerprint) == strlen("SHA256:") + 43);
    return 0;
}

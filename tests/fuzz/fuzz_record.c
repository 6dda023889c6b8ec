/* Text that a root process reads on its way into a record: a command, or what sshd says of a key.
 */
#include "agent/lib/audit/ssh_key.h"
#include "agent/lib/redact.h"
#include "tests/fuzz/fuzz.h"

#define SYNTAX " \t\n;&|<>()$`'\"\\*?{}#"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *text = fuzz_text(data, size);
    CLEANUP(freep) char *redacted = redact_known_forms(text);
    const struct ssh_key key = ssh_key_describe(text);
    const char *before = text, *after = redacted;

    while ((before = strpbrk(before, SYNTAX))) {
        after = strpbrk(after, SYNTAX);
        REQUIRE(after && *after++ == *before++);
    }
    REQUIRE(!*key.fingerprint || strlen(key.fingerprint) == strlen("SHA256:") + 43);
    return 0;
}

/* A signed request: its Authorization field, and on the next line its target. */
#include "agent/proxy/parse/sigv4.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *text = fuzz_text(data, size);
    CLEANUP(buffer_clear) struct buffer fields = {0};
    char *target = text, signature[SIGV4_HEX_SIZE];
    struct sigv4_claim claim;

    if (!sigv4_parse(strsep(&target, "\n"), &claim) || !target)
        return 0;
    fields_add(&fields, "Host", target);
    for (enum sigv4_path form = 0; form < SIGV4_PATH_FORMS; form++) {
        sigv4_sign(&(struct sigv4_request){"GET", target, &fields, "x"}, &claim, form, "key",
                   signature);
        REQUIRE(strlen(signature) == strlen(claim.signature));
    }
    return 0;
}

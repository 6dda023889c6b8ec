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
    fields_add(&fields, "Date", target);
    for (unsigned form = 0; form < SIGV4_FORMS; form++) {
        CLEANUP(buffer_clear) struct buffer description = {0};

        sigv4_describe(&(struct sigv4_request){"GET", target, &fields, "x"}, &claim, form,
                       &description);
        sigv4_sign(&description, &claim, "key", signature);
        REQUIRE(strlen(signature) == strlen(claim.signature));
    }
    return 0;
}

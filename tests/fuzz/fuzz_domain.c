/* A pattern, a newline, and HOST:PORT. */
#include "managed/domain.h"
#include "managed/value.h"
#include "tests/fuzz/fuzz.h"

static bool matches(const char *pattern, const struct domain_host *host, uint16_t port)
{
    CLEANUP(domain_list_freep) struct domain_list *list = domain_list_new();

    REQUIRE(domain_list_add(list, pattern, NULL) == 0);
    REQUIRE(port == 0 || domain_decide(list, list, host, port, NULL) != DOMAIN_ALLOWED);
    return domain_list_match(list, host, port);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *pattern = fuzz_text(data, size);
    const char *target = fuzz_cut(pattern);
    const char *problem = domain_pattern_problem(pattern);
    struct domain_host host, again;
    uint16_t port;

    if (domain_authority_parse(target, &host, &port) < 0)
        return 0;
    REQUIRE(domain_host_parse(host.name, strlen(host.name), &again) == 0);
    REQUIRE(streq(host.name, again.name) && matches(host.name, &host, port));
    if (problem)
        return 0;

    json_auto_t *written = json_string(pattern);
    json_auto_t *canonical = value_canonical(TYPE_DOMAIN, written);
    REQUIRE(matches(pattern, &host, port) == matches(json_string_value(canonical), &host, port));
    return 0;
}

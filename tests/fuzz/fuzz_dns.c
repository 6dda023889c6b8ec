/* A packet for the stub resolver. */
#include "agent/proxy/parse/dns.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t packet[DNS_PACKET_MAX];
    struct dns_query query;

    if (size > sizeof(packet) || dns_read_query(data, size, &query) < 0)
        return 0;
    REQUIRE(query.length <= size && strlen(query.host.name) <= DOMAIN_NAME_MAX);
    REQUIRE(!query.has_valid_host || !domain_pattern_problem(query.host.name));
    memcpy(packet, data, size);

    size_t length = dns_answer(packet, &query, DNS_NO_ERROR, &(struct in_addr){1});
    REQUIRE(length <= sizeof(packet) && dns_read_query(packet, length, &query) == -EBADMSG);
    return 0;
}

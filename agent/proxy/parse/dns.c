#include "agent/proxy/parse/dns.h"

#include "agent/lib/cleanup.h"

#include <resolv.h>

#define TTL_SECONDS 10

/* What follows the question is not read, so padding or a cut-off option does no harm. */
int dns_read_query(const void *packet, size_t size, struct dns_query *query)
{
    const uint8_t *start = packet, *fixed;
    struct dns_query read = {0};
    struct domain_host host;
    char name[NS_MAXDNAME];
    HEADER header;
    int length;

    if (size < NS_HFIXEDSZ + NS_QFIXEDSZ)
        return -EBADMSG;
    memcpy(&header, packet, sizeof(header));
    length = ns_name_uncompress(start, start + size - NS_QFIXEDSZ, start + NS_HFIXEDSZ, name,
                                sizeof(name));
    if (header.qr || header.opcode != ns_o_query || ntohs(header.qdcount) != 1 || length < 0 ||
        length > NS_MAXCDNAME)
        return -EBADMSG;
    fixed = start + NS_HFIXEDSZ + length;
    if (ns_get16(fixed + NS_INT16SZ) != ns_c_in)
        return -EBADMSG;
    read.type = (uint16_t)ns_get16(fixed);
    read.length = NS_HFIXEDSZ + length + NS_QFIXEDSZ;
    /* The library writes a dot or an odd byte in a label with a backslash, which no valid name has.
     */
    read.has_valid_host = domain_host_parse(name, strlen(name), &host) == 0 && !host.is_address;
    if (read.has_valid_host)
        read.host = host;
    else
        snprintf(read.host.name, sizeof(read.host.name), "%.*s", DOMAIN_NAME_MAX, name);
    *query = read;
    return 0;
}

size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], const struct dns_query *query, enum dns_code code,
                  const struct in_addr *address)
{
    uint8_t *end = packet + query->length;
    HEADER asked, header = {.qr = 1, .aa = 1, .ra = 1, .rcode = code, .qdcount = htons(1)};

    memcpy(&asked, packet, sizeof(asked));
    header.id = asked.id;
    header.rd = asked.rd;
    header.ancount = htons(address != NULL);
    memcpy(packet, &header, sizeof(header));
    if (!address)
        return query->length;
    NS_PUT16(NS_CMPRSFLGS << 8 | NS_HFIXEDSZ, end); /* the question's name */
    NS_PUT16(ns_t_a, end);
    NS_PUT16(ns_c_in, end);
    NS_PUT32(TTL_SECONDS, end);
    NS_PUT16(sizeof(*address), end);
    memcpy(end, address, sizeof(*address));
    return end + sizeof(*address) - packet;
}

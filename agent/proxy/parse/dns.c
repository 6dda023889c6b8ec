#include "agent/proxy/parse/dns.h"

#include "agent/lib/cleanup.h"

#include <resolv.h>

#define TTL_SECONDS 10

int dns_read_query(const void *packet, size_t size, struct dns_query *query)
{
    struct dns_query read = {0};
    struct domain_host host;
    ns_msg message;
    ns_rr question;

    if (size < NS_HFIXEDSZ || size > NS_MAXMSG || ns_initparse(packet, (int)size, &message) < 0 ||
        ns_msg_getflag(message, ns_f_qr) || ns_msg_getflag(message, ns_f_opcode) != ns_o_query ||
        ns_msg_count(message, ns_s_qd) != 1 || ns_parserr(&message, ns_s_qd, 0, &question) < 0 ||
        ns_rr_class(question) != ns_c_in)
        return -EBADMSG;
    read.type = ns_rr_type(question);
    read.length = NS_HFIXEDSZ + NS_QFIXEDSZ +
                  dn_skipname(ns_msg_base(message) + NS_HFIXEDSZ, ns_msg_end(message));
    /* The answer is made in a buffer of DNS_PACKET_MAX bytes. */
    if (read.length > NS_HFIXEDSZ + NS_MAXCDNAME + NS_QFIXEDSZ)
        return -EBADMSG;
    /* The library writes a dot or an odd byte in a label with a backslash, which no valid name has.
     */
    read.has_valid_host =
        domain_host_parse(question.name, strlen(question.name), &host) == 0 && !host.is_address;
    if (read.has_valid_host)
        read.host = host;
    else
        snprintf(read.host.name, sizeof(read.host.name), "%.*s", DOMAIN_NAME_MAX, question.name);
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

#include "agent/proxy/parse/dns.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/cursor.h"

#define HEADER_SIZE 12
#define LABEL_MAX 63
#define CLASS_IN 1
#define TTL_SECONDS 10
#define FLAGS_RESPONSE_AND_OPCODE 0xf800
#define FLAG_RESPONSE 0x80
#define FLAG_AUTHORITATIVE 0x04
#define FLAG_RECURSION_DESIRED 0x01
#define FLAG_RECURSION_AVAILABLE 0x80
#define POINTER 0xc0

/* A dot or a zero inside a label becomes "?", which no valid name has. */
static int read_name(struct cursor *input, char name[DOMAIN_NAME_MAX + 1])
{
    size_t length = 0;

    for (struct cursor label; (label = cursor_counted(input, 1)).left > 0;) {
        if (label.left > LABEL_MAX || length + (length > 0) + label.left > DOMAIN_NAME_MAX)
            return -EBADMSG;
        if (length > 0)
            name[length++] = '.';
        for (size_t i = 0; i < label.left; i++)
            name[length++] = (char)(label.data[i] && label.data[i] != '.' ? label.data[i] : '?');
    }
    name[length] = '\0';
    return 0;
}

int dns_read_query(const void *packet, size_t size, struct dns_query *query)
{
    struct cursor input = {packet, size};
    struct dns_query read = {0};
    struct domain_host host;

    cursor_take(&input, 2);
    if (cursor_number(&input, 2) & FLAGS_RESPONSE_AND_OPCODE || cursor_number(&input, 2) != 1)
        return -EBADMSG;
    cursor_take(&input, 6);
    if (read_name(&input, read.host.name) < 0)
        return -EBADMSG;
    read.type = (uint16_t)cursor_number(&input, 2);
    if (cursor_number(&input, 2) != CLASS_IN)
        return -EBADMSG;
    read.length = size - input.left;
    read.has_valid_host =
        domain_host_parse(read.host.name, strlen(read.host.name), &host) == 0 && !host.is_address;
    if (read.has_valid_host)
        read.host = host;
    *query = read;
    return 0;
}

size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], const struct dns_query *query, enum dns_code code,
                  const struct in_addr *address)
{
    static const uint8_t record[] = {
        POINTER, HEADER_SIZE, 0, DNS_TYPE_A, 0, CLASS_IN, 0, 0, 0, TTL_SECONDS, 0, sizeof(*address),
    };

    packet[2] = FLAG_RESPONSE | FLAG_AUTHORITATIVE | (packet[2] & FLAG_RECURSION_DESIRED);
    packet[3] = FLAG_RECURSION_AVAILABLE | code;
    memset(packet + 6, 0, 6);
    if (!address)
        return query->length;
    packet[7] = 1;
    memcpy(mempcpy(packet + query->length, record, sizeof(record)), address, sizeof(*address));
    return query->length + sizeof(record) + sizeof(*address);
}

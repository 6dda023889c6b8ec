/* The little of DNS (RFC 1035) that a resolver needs which never forwards a query. */
#pragma once

#include "managed/domain.h"

#define DNS_PORT 53
#define DNS_PACKET_MAX 512
#define DNS_TYPE_A 1
#define DNS_TYPE_PTR 12

enum dns_code {
    DNS_NO_ERROR = 0,
    DNS_NO_SUCH_NAME = 3,
};

struct dns_query {
    bool has_valid_host;
    struct domain_host host; /* if not valid, the name is what was asked for, with escapes */
    uint16_t type;
    size_t length; /* of the header and the question */
};

/* Gives -EBADMSG for anything but a query with one question. */
int dns_read_query(const void *packet, size_t size, struct dns_query *query);

/* Turns the packet that the query was read from into its answer, and gives the new length. */
size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], const struct dns_query *query, enum dns_code code,
                  const struct in_addr *address);

#include "managed/address.h"

#include "agent/lib/cleanup.h"

#include <ifaddrs.h>
#include <stdint.h>

#define IPV4(a, b, c, d, bits) {[10] = 0xff, 0xff, a, b, c, d}, 96 + (bits)

struct range {
    uint8_t prefix[16];
    unsigned bits;
};

/* The first match names the class. */
static const struct {
    const char *name;
    struct range range;
} classes[] = {
    {"metadata", {IPV4(169, 254, 169, 254, 32)}},
    {"metadata", {IPV4(100, 100, 100, 200, 32)}},                                 /* Alibaba */
    {"metadata", {IPV4(168, 63, 129, 16, 32)}},                                   /* Azure */
    {"metadata", {IPV4(192, 0, 0, 192, 32)}},                                     /* Oracle */
    {"metadata", {{0xfd, 0x00, 0x0e, 0xc2}, 32}},                                 /* AWS */
    {"metadata", {{0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54}, 128}},             /* Google */
    {"metadata", {{0xfd, 0x00, 0x00, 0xc1, [12] = 0xa9, 0xfe, 0xa9, 0xfe}, 128}}, /* Oracle */
    {"metadata", {{0xfd, 0x00, 0xa9, 0xfe, 0xa9, 0xfe, [15] = 1}, 128}},          /* Akamai */
    {"metadata", {{0xfd, 0x00, 0x00, 0x42, [15] = 0x42}, 128}},                   /* Scaleway */
    {"loopback", {IPV4(127, 0, 0, 0, 8)}},
    {"loopback", {{[15] = 1}, 128}},
    {"unspecified", {IPV4(0, 0, 0, 0, 8)}},
    {"unspecified", {{0}, 128}},
    {"link-local", {IPV4(169, 254, 0, 0, 16)}},
    {"link-local", {{0xfe, 0x80}, 10}},
    {"multicast", {IPV4(224, 0, 0, 0, 4)}},
    {"multicast", {{0xff}, 8}},
    {"broadcast", {IPV4(255, 255, 255, 255, 32)}},
};

/* Where an IPv6 range carries an IPv4 address. Teredo has two, the client's inverted. */
static const struct {
    struct range range;
    unsigned offset;
    uint8_t inversion;
} embeddings[] = {
    {{{0}, 96}, 12},                            /* IPv4-compatible */
    {{{[8] = 0xff, 0xff}, 96}, 12},             /* IPv4-translated */
    {{{0x00, 0x64, 0xff, 0x9b}, 96}, 12},       /* NAT64 */
    {{{0x00, 0x64, 0xff, 0x9b, 0, 1}, 48}, 12}, /* NAT64, local use */
    {{{0x20, 0x02}, 16}, 2},                    /* 6to4 */
    {{{0x20, 0x01, 0x00, 0x00}, 32}, 4},        /* Teredo */
    {{{0x20, 0x01, 0x00, 0x00}, 32}, 12, 0xff},
};

static bool contains(const struct range *range, const struct in6_addr *address)
{
    unsigned whole = range->bits / 8, rest = range->bits % 8;

    return memcmp(range->prefix, address->s6_addr, whole) == 0 &&
           (rest == 0 || (range->prefix[whole] ^ address->s6_addr[whole]) >> (8 - rest) == 0);
}

struct in6_addr address_from_ipv4(const void *four_bytes)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

    memcpy(&address.s6_addr[12], four_bytes, 4);
    return address;
}

bool address_from_socket(const struct sockaddr *socket_address, struct in6_addr *address)
{
    int family = socket_address ? socket_address->sa_family : AF_UNSPEC;

    if (family == AF_INET)
        *address = address_from_ipv4(&((const struct sockaddr_in *)socket_address)->sin_addr);
    else if (family == AF_INET6)
        *address = ((const struct sockaddr_in6 *)socket_address)->sin6_addr;
    return family == AF_INET || family == AF_INET6;
}

int address_list_own(struct address_set *own)
{
    struct ifaddrs *list;
    size_t count = 0;

    if (getifaddrs(&list) < 0)
        return -errno;
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
        count++;
    free(own->items);
    *own = (struct address_set){allocate(count, sizeof(*own->items))};
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
        own->count += address_from_socket(entry->ifa_addr, &own->items[own->count]);
    freeifaddrs(list);
    return 0;
}

size_t address_forms(const struct in6_addr *address, struct in6_addr forms[ADDRESS_FORMS_MAX])
{
    size_t count = 0;

    forms[count++] = *address;
    if (IN6_IS_ADDR_LOOPBACK(address) || IN6_IS_ADDR_UNSPECIFIED(address))
        return count;
    for (size_t i = 0; i < COUNT(embeddings) && count < ADDRESS_FORMS_MAX; i++) {
        uint8_t bytes[4];

        if (!contains(&embeddings[i].range, address))
            continue;
        for (size_t j = 0; j < sizeof(bytes); j++)
            bytes[j] = address->s6_addr[embeddings[i].offset + j] ^ embeddings[i].inversion;
        forms[count++] = address_from_ipv4(bytes);
    }
    return count;
}

static const char *class_of_form(const struct in6_addr *form, const struct address_set *own)
{
    for (size_t i = 0; i < COUNT(classes); i++)
        if (contains(&classes[i].range, form))
            return classes[i].name;
    for (size_t i = 0; i < own->count; i++)
        if (IN6_ARE_ADDR_EQUAL(&own->items[i], form))
            return "local";
    return NULL;
}

const char *address_class(const struct in6_addr *address, const struct address_set *own)
{
    struct in6_addr forms[ADDRESS_FORMS_MAX];
    size_t count = address_forms(address, forms);
    const char *name = NULL;

    for (size_t i = 0; i < count && !name; i++)
        name = class_of_form(&forms[i], own);
    return name;
}

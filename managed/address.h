/* Addresses that no name may lead to. Pure. IPv4 is held as ::ffff:a.b.c.d. */
#pragma once

#include <netinet/in.h>
#include <stddef.h>

#define ADDRESS_FORMS_MAX 3

struct address_set {
    struct in6_addr *items;
    size_t count;
};

struct in6_addr address_from_ipv4(const void *four_bytes);

/* The address itself, then each IPv4 address that a translator or tunnel would take it for. */
size_t address_forms(const struct in6_addr *address, struct in6_addr forms[ADDRESS_FORMS_MAX]);

/*
 * NULL if the address is an ordinary one in all its forms. Otherwise a static word: "loopback",
 * "unspecified", "link-local", "multicast", "broadcast", "metadata" or, if it is in `own`, "local".
 */
const char *address_class(const struct in6_addr *address, const struct address_set *own);

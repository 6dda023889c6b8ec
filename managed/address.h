/* Addresses that no name may lead to. IPv4 is held as ::ffff:a.b.c.d. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

#define ADDRESS_FORMS_MAX 3

struct address_set {
    struct in6_addr *items;
    size_t count;
};

struct in6_addr address_from_ipv4(const void *four_bytes);

/* False, with *address untouched, for NULL and for a family other than IPv4 and IPv6. */
bool address_from_socket(const struct sockaddr *socket_address, struct in6_addr *address);

/* Replaces the set, which may be zeroed, by this machine's addresses. The caller frees `items`. */
int address_list_own(struct address_set *own);

/* The address itself, then each IPv4 address that a translator or tunnel would take it for. */
size_t address_forms(const struct in6_addr *address, struct in6_addr forms[ADDRESS_FORMS_MAX]);

/*
 * NULL if the address is an ordinary one in all its forms. Otherwise a static word: "loopback",
 * "unspecified", "link-local", "multicast", "broadcast", "metadata" or, if it is in `own`, "local".
 */
const char *address_class(const struct in6_addr *address, const struct address_set *own);

/*
 * Host names, addresses and the patterns that match them. Pure: nothing here resolves a name.
 *
 * A pattern is NAME, *.NAME (any depth below NAME, but not NAME), an IPv4 or IPv6 literal, a CIDR
 * range or "*", each with an optional :PORT. IPv6 needs brackets when a port follows.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DOMAIN_NAME_MAX 253
#define DOMAIN_AUTHORITY_MAX (DOMAIN_NAME_MAX + sizeof("[]:65535"))

/* A destination in its one canonical form. */
struct domain_host {
    char name[DOMAIN_NAME_MAX + 1]; /* lower case, no trailing dot; an address has no brackets */
    bool is_address;
    struct in6_addr address; /* IPv4 is held as ::ffff:a.b.c.d, and named a.b.c.d */
};

/*
 * Reads a name or an address (IPv6 with or without brackets). Gives -EINVAL for anything else:
 * control or non-ASCII bytes, empty or overlong labels, zone ids, and names that a resolver would
 * take for a number, such as 127.1 or 0x7f000001.
 */
int domain_host_parse(const char *text, size_t length, struct domain_host *host);

/* Reads HOST:PORT or HOST. *port is 0 when there is none. */
int domain_authority_parse(const char *text, struct domain_host *host, uint16_t *port);

/* Writes HOST:PORT, or HOST for port 0, with IPv6 in brackets. Gives `text`. */
const char *domain_authority_format(const char *name, uint16_t port,
                                    char text[DOMAIN_AUTHORITY_MAX]);

void domain_host_from_address(const struct in6_addr *address, struct domain_host *host);

/* The addresses that a host means without a look-up: its own, or the two of a localhost name. */
size_t domain_known_addresses(const struct domain_host *host, struct in6_addr addresses[2]);

/* NULL for a valid pattern; otherwise a static text that says what is wrong and what to write. */
const char *domain_pattern_problem(const char *pattern);

/* Whether it has a star within its last two labels, as api.*.com has. */
bool domain_pattern_is_unowned(const char *pattern);

/* 0 if it is for every port. */
uint16_t domain_pattern_port(const char *pattern);

/* Whether the pattern is an IPv4 address or range, and if so which. */
bool domain_pattern_ipv4(const char *pattern, struct in_addr *network, unsigned *bits);

/* An indexed set of patterns. A look-up costs one search per label of the name. */
struct domain_list;

struct domain_rule {
    const char *text; /* as given to domain_list_add(); owned by the list */
    const void *data; /* the caller's */
};

struct domain_list *domain_list_new(void);
void domain_list_free(struct domain_list *list);
void domain_list_freep(struct domain_list **list);

/* Copies the pattern. Gives -EINVAL for a bad one. */
int domain_list_add(struct domain_list *list, const char *pattern, const void *data);

/*
 * The most specific rule that matches, or NULL. It lives as long as the list. A NULL list is empty.
 * Names match only name patterns and "*", addresses only literals, ranges and "*".
 */
const struct domain_rule *domain_list_match(const struct domain_list *list,
                                            const struct domain_host *host, uint16_t port);

/* The same for an address, but "*" does not count. */
const struct domain_rule *domain_list_match_address(const struct domain_list *list,
                                                    const struct in6_addr *address, uint16_t port);

/* Nor do ranges: is the address itself listed? */
const struct domain_rule *domain_list_match_literal(const struct domain_list *list,
                                                    const struct in6_addr *address, uint16_t port);

enum domain_verdict {
    DOMAIN_UNLISTED,
    DOMAIN_DENIED,
    DOMAIN_ALLOWED,
};

/*
 * A deny beats every allow. Port 0 asks about a look-up: is the host allowed on some port and not
 * denied on all? *rule (optional) is the deciding rule, or NULL when the host is unlisted.
 */
enum domain_verdict domain_decide(const struct domain_list *allow, const struct domain_list *deny,
                                  const struct domain_host *host, uint16_t port,
                                  const struct domain_rule **rule);

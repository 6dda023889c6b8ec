#include "managed/domain.h"

#include "agent/lib/cleanup.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <search.h>

#define ADDRESS_BITS 128
#define IPV4_OFFSET 96
#define LABEL_MAX 63
#define PATTERN_MAX (DOMAIN_NAME_MAX + sizeof("*..:65535"))
#define SOME_PORT (-1)

/* A parsed pattern. The key is "name", ".name" for a wildcard, "address/bits" or "*". */
struct pattern {
    char key[DOMAIN_NAME_MAX + 2];
    int bits; /* -1 unless it is an address */
    struct in6_addr network;
    uint16_t port;
    bool is_glob; /* the key has a "*" within it, which stands for any part of one label */
};

struct node {
    const char *key;
    int port; /* 0 for every port */
    struct domain_rule rule;
    const struct node *next_glob;
    char strings[];
};

struct domain_list {
    void *tree;
    const struct node *globs;
    bool has_bits[ADDRESS_BITS + 1];
};

void domain_host_from_address(const struct in6_addr *address, struct domain_host *host)
{
    *host = (struct domain_host){.is_address = true, .address = *address};
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr[12], host->name, sizeof(host->name));
    else
        inet_ntop(AF_INET6, address, host->name, sizeof(host->name));
}

size_t domain_known_addresses(const struct domain_host *host, struct in6_addr addresses[2])
{
    const char *dot = strrchr(host->name, '.');

    if (host->is_address) {
        addresses[0] = host->address;
        return 1;
    }
    addresses[0] = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    addresses[1] = in6addr_loopback;
    return streq(dot ? dot + 1 : host->name, "localhost") ? 2 : 0;
}

/* No top-level domain is a number, and inet_aton() would make an address of such a name. */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *label = dot ? dot + 1 : name;

    if (starts_with(label, "0x"))
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

static bool is_name(const char *name)
{
    for (const char *label = name;; label++) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");

        if (length == 0 || length > LABEL_MAX)
            return false;
        label += length;
        if (*label != '.')
            return *label == '\0' && !ends_in_number(name);
    }
}

int domain_host_parse(const char *text, size_t length, struct domain_host *host)
{
    struct domain_host named = {0};
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';

    if (bracketed) {
        text++;
        length -= 2;
    } else if (length > 0 && text[length - 1] == '.') {
        length--;
    }
    if (length > DOMAIN_NAME_MAX || memchr(text, '\0', length))
        return -EINVAL;
    for (size_t i = 0; i < length; i++)
        named.name[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);

    if ((!bracketed && inet_pton(AF_INET, named.name, &address.s6_addr[12]) == 1) ||
        inet_pton(AF_INET6, named.name, &address) == 1)
        domain_host_from_address(&address, host);
    else if (!bracketed && is_name(named.name))
        *host = named;
    else
        return -EINVAL;
    return 0;
}

/* A decimal number with no sign or space, or -1. */
static int parse_number(const char *text, int limit)
{
    size_t digits = strspn(text, "0123456789");
    long number = digits > 0 && digits <= 5 && !text[digits] ? strtol(text, NULL, 10) : -1;

    return number <= limit ? (int)number : -1;
}

/* Cuts :PORT off the text. In an IPv6 address without brackets no colon starts a port. */
static int cut_port(char *text, uint16_t *port)
{
    char *colon = strrchr(text, ':');
    char *bracket = strchr(text, ']');

    *port = 0;
    if (!colon || (bracket ? colon < bracket : colon != strchr(text, ':')))
        return 0;

    int number = parse_number(colon + 1, UINT16_MAX);
    if (number <= 0)
        return -EINVAL;
    *colon = '\0';
    *port = (uint16_t)number;
    return 0;
}

int domain_authority_parse(const char *text, struct domain_host *host, uint16_t *port)
{
    char copy[PATTERN_MAX];
    uint16_t number;

    if ((size_t)snprintf(copy, sizeof(copy), "%s", text) >= sizeof(copy) ||
        cut_port(copy, &number) < 0 || domain_host_parse(copy, strlen(copy), host) < 0)
        return -EINVAL;
    *port = number;
    return 0;
}

const char *domain_authority_format(const char *name, uint16_t port,
                                    char text[DOMAIN_AUTHORITY_MAX])
{
    int length = snprintf(text, DOMAIN_AUTHORITY_MAX, strchr(name, ':') ? "[%.*s]" : "%.*s",
                          DOMAIN_NAME_MAX, name);

    if (port > 0)
        snprintf(text + length, DOMAIN_AUTHORITY_MAX - (size_t)length, ":%u", port);
    return text;
}

static void range_key(struct in6_addr address, int bits, struct pattern *pattern)
{
    char text[INET6_ADDRSTRLEN];

    for (int bit = bits; bit < ADDRESS_BITS; bit++)
        address.s6_addr[bit / 8] &= (uint8_t) ~(0x80U >> (bit % 8));
    inet_ntop(AF_INET6, &address, text, sizeof(text));
    snprintf(pattern->key, sizeof(pattern->key), "%s/%d", text, bits);
    pattern->bits = bits;
    pattern->network = address;
}

static const char *parse_range(char *text, char *slash, struct pattern *pattern)
{
    struct domain_host host;
    int offset = strchr(text, ':') ? 0 : IPV4_OFFSET;
    char *last = text + strlen(text) - 1;

    if (*text == '[' && *last == ']') { /* [fd00::/8], as well as [fd00::]/8 */
        *last = '\0';
        text++;
    }
    if (domain_host_parse(text, (size_t)(slash - text), &host) < 0 || !host.is_address)
        return "has a path; write only the host";

    int bits = parse_number(slash + 1, ADDRESS_BITS - offset);
    if (bits < 0)
        return "has a bad prefix length; write a range like 192.0.2.0/24";
    range_key(host.address, offset + bits, pattern);
    return NULL;
}

static const char *parse_glob(const char *text, bool wildcard, struct pattern *pattern)
{
    CLEANUP(freep) char *name = copy_text(text);
    struct domain_host host;

    for (char *star = name; (star = strchr(star, '*'));)
        *star = 'x';
    if (!text[strspn(text, "0123456789.*")] || strstr(text, "**") ||
        domain_host_parse(name, strlen(name), &host) < 0 || host.is_address ||
        !strchr(host.name, '.'))
        return "has a misplaced \"*\"; write *.example.com, or a range like 192.0.2.0/24";
    for (size_t i = 0; host.name[i]; i++)
        if (text[i] == '*')
            host.name[i] = '*';
    snprintf(pattern->key, sizeof(pattern->key), "%s%s", wildcard ? "." : "", host.name);
    pattern->is_glob = true;
    return NULL;
}

static const char *parse_host(const char *text, struct pattern *pattern)
{
    struct domain_host host;
    bool wildcard = starts_with(text, "*.");

    if (wildcard)
        text += 2;
    if (strchr(text, '*'))
        return parse_glob(text, wildcard, pattern);
    if (domain_host_parse(text, strlen(text), &host) < 0 || (wildcard && host.is_address))
        return "is not a host name or address; write one host like example.com or "
               "*.example.com, with no spaces, and an international name in its xn-- form";
    if (host.is_address)
        range_key(host.address, ADDRESS_BITS, pattern);
    else
        snprintf(pattern->key, sizeof(pattern->key), "%s%s", wildcard ? "." : "", host.name);
    return NULL;
}

static const char *parse_pattern(const char *text, struct pattern *pattern)
{
    char copy[PATTERN_MAX];

    *pattern = (struct pattern){.key = "*", .bits = -1};
    if (strstr(text, "://"))
        return "is a URL; write only the host";
    if ((size_t)snprintf(copy, sizeof(copy), "%s", text) >= sizeof(copy))
        return "is too long; a host name has at most 253 characters";
    if (cut_port(copy, &pattern->port) < 0)
        return "has a bad port; write a number from 1 to 65535, or none for every port";
    if (streq(copy, "*"))
        return NULL;

    char *slash = strchr(copy, '/');
    return slash ? parse_range(copy, slash, pattern) : parse_host(copy, pattern);
}

const char *domain_pattern_problem(const char *pattern)
{
    struct pattern parsed;

    return parse_pattern(pattern, &parsed);
}

bool domain_pattern_is_unowned(const char *pattern)
{
    struct pattern parsed;
    const char *dot;

    if (parse_pattern(pattern, &parsed) || !parsed.is_glob)
        return false;
    dot = strchr(strrchr(parsed.key, '*'), '.');
    return !dot || !strchr(dot + 1, '.');
}

uint16_t domain_pattern_port(const char *pattern)
{
    struct pattern parsed;

    return parse_pattern(pattern, &parsed) ? 0 : parsed.port;
}

bool domain_pattern_ipv4(const char *pattern, struct in_addr *network, unsigned *bits)
{
    struct pattern parsed;

    if (parse_pattern(pattern, &parsed) || !IN6_IS_ADDR_V4MAPPED(&parsed.network))
        return false;
    network->s_addr = parsed.network.s6_addr32[3];
    *bits = (unsigned)(parsed.bits - IPV4_OFFSET);
    return true;
}

struct domain_list *domain_list_new(void)
{
    return allocate(1, sizeof(struct domain_list));
}

void domain_list_free(struct domain_list *list)
{
    if (list)
        tdestroy(list->tree, free);
    free(list);
}

void domain_list_freep(struct domain_list **list)
{
    domain_list_free(*list);
}

/* Nodes with one key are neighbours, so a search for SOME_PORT meets one of them. */
static int compare_nodes(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    int order = strcmp(a->key, b->key);

    return order != 0 || a->port == SOME_PORT || b->port == SOME_PORT ? order : a->port - b->port;
}

int domain_list_add(struct domain_list *list, const char *pattern, const void *data)
{
    struct pattern parsed;

    if (parse_pattern(pattern, &parsed))
        return -EINVAL;

    size_t key_size = strlen(parsed.key) + 1, text_size = strlen(pattern) + 1;
    struct node *node = allocate(1, sizeof(*node) + key_size + text_size);
    node->key = memcpy(node->strings, parsed.key, key_size);
    node->port = parsed.port;
    node->rule = (struct domain_rule){memcpy(node->strings + key_size, pattern, text_size), data};

    struct node **stored = must(tsearch(node, &list->tree, compare_nodes));
    if (*stored != node) {
        free(node);
    } else if (parsed.is_glob) {
        node->next_glob = list->globs;
        list->globs = node;
    }
    if (parsed.bits >= 0)
        list->has_bits[parsed.bits] = true;
    return 0;
}

static const struct domain_rule *find(const struct domain_list *list, const char *key, int port)
{
    struct node **found = tfind(&(struct node){key, port}, &list->tree, compare_nodes);

    if (!found && port > 0)
        return find(list, key, 0);
    return found ? &(*found)->rule : NULL;
}

static const struct domain_rule *find_address(const struct domain_list *list,
                                              const struct in6_addr *address, int port)
{
    /* An IPv6 range such as ::/0 says nothing about IPv4. */
    int shortest = IN6_IS_ADDR_V4MAPPED(address) ? IPV4_OFFSET : 0;
    const struct domain_rule *rule = NULL;
    struct pattern range;

    for (int bits = ADDRESS_BITS; !rule && bits >= shortest; bits--) {
        if (!list->has_bits[bits])
            continue;
        range_key(*address, bits, &range);
        rule = find(list, range.key, port);
    }
    return rule;
}

/* With slashes for dots, fnmatch() keeps a star within its label. */
static bool glob_matches(const char *glob, const char *name)
{
    char texts[2][DOMAIN_NAME_MAX + 2];

    for (size_t i = 0; i < COUNT(texts); i++) {
        snprintf(texts[i], sizeof(texts[i]), "%s", i == 0 ? glob : name);
        for (char *dot = texts[i]; (dot = strchr(dot, '.'));)
            *dot = '/';
    }
    return fnmatch(texts[0], texts[1], FNM_PATHNAME) == 0;
}

static const struct domain_rule *find_glob(const struct domain_list *list, const char *name,
                                           int port)
{
    for (const struct node *node = list->globs; node; node = node->next_glob) {
        if (node->port != 0 && port != SOME_PORT && node->port != port)
            continue;
        for (const char *rest = name; rest; rest = strchr(rest + 1, '.'))
            if ((*rest == '.') == (*node->key == '.') && glob_matches(node->key, rest))
                return &node->rule;
    }
    return NULL;
}

static const struct domain_rule *find_name(const struct domain_list *list, const char *name,
                                           int port)
{
    const struct domain_rule *rule = find(list, name, port);

    for (const char *dot = strchr(name, '.'); dot && !rule; dot = strchr(dot + 1, '.'))
        rule = find(list, dot, port);
    return rule ? rule : find_glob(list, name, port);
}

static const struct domain_rule *find_host(const struct domain_list *list,
                                           const struct domain_host *host, int port)
{
    if (!list)
        return NULL;

    const struct domain_rule *rule = host->is_address ? find_address(list, &host->address, port)
                                                      : find_name(list, host->name, port);
    return rule ? rule : find(list, "*", port);
}

const struct domain_rule *domain_list_match(const struct domain_list *list,
                                            const struct domain_host *host, uint16_t port)
{
    return find_host(list, host, port);
}

const struct domain_rule *domain_list_match_address(const struct domain_list *list,
                                                    const struct in6_addr *address, uint16_t port)
{
    return list ? find_address(list, address, port) : NULL;
}

const struct domain_rule *domain_list_match_literal(const struct domain_list *list,
                                                    const struct in6_addr *address, uint16_t port)
{
    struct pattern literal;

    range_key(*address, ADDRESS_BITS, &literal);
    return list ? find(list, literal.key, port) : NULL;
}

enum domain_verdict domain_decide(const struct domain_list *allow, const struct domain_list *deny,
                                  const struct domain_host *host, uint16_t port,
                                  const struct domain_rule **rule)
{
    const struct domain_rule *denied = find_host(deny, host, port);
    const struct domain_rule *decided =
        denied ? denied : find_host(allow, host, port ? port : SOME_PORT);

    if (rule)
        *rule = decided;
    if (denied)
        return DOMAIN_DENIED;
    return decided ? DOMAIN_ALLOWED : DOMAIN_UNLISTED;
}

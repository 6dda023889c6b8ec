#include "agent/keys/keys.h"
#include "agent/lib/text.h"

#include <fnmatch.h>
#include <openssl/evp.h>

#define BLANKS " \t\r\n"
/* The agent goes by a plain key alone. So hashed names, patterns and ports need not be understood.
 */
#define ALIAS "listed"

struct line {
    const char *marker, *names, *type, *key;
};

static bool parse(char *text, struct line *line)
{
    char *rest = NULL,
         *first = strtok_r(text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0), BLANKS, &rest);

    if (!first || *first == '#')
        return false;
    line->marker = *first == '@' ? first : NULL;
    line->names = line->marker ? strtok_r(NULL, BLANKS, &rest) : first;
    line->type = strtok_r(NULL, BLANKS, &rest);
    line->key = strtok_r(NULL, BLANKS, &rest);
    return line->key != NULL;
}

/* Cuts the brackets and the port off "[name]:port", since a certificate has only the name. */
static char *cut_port(char *host, const char **port)
{
    char *end = *host == '[' ? strstr(host, "]:") : NULL;

    *port = end ? end + 2 : "22";
    if (end)
        *end = '\0';
    return end ? host + 1 : host;
}

static bool is_whole_name(const char *name)
{
    return *name && !strpbrk(name, "*?![|@>");
}

char *authority_match(const struct authority *authority, const char *principal, bool by_pattern)
{
    CLEANUP(freep) char *copy = copy_text(authority->names), *found = NULL;

    for (char *rest = copy, *host; (host = strsep(&rest, ","));) {
        const char *port, *name = cut_port(host + (*host == '!'), &port);
        bool matches = fnmatch(name, principal, FNM_CASEFOLD | FNM_NOESCAPE) == 0;

        if (matches && *host == '!')
            return NULL;
        if (matches && !found && is_whole_name(name) != by_pattern)
            found = text_format("[%.255s]:%s", principal, port);
    }
    return take_ptr(&found);
}

static void add_destination(const char *marker, const char *name, const char *type, const char *key,
                            int renamed, struct list *names)
{
    dprintf(renamed, "%s %s %s %s\n", marker, name, type, key);
    if (!list_has(names, name))
        list_add(names, name);
}

/* Keys whose files have the same line share its voucher, since a session is bound only once. */
static const struct authority *learn_authority(struct keyring *ring, const struct line *line)
{
    for (size_t i = 0; i < ring->n_authorities; i++)
        if (streq(ring->authorities[i].names, line->names) &&
            streq(ring->authorities[i].key, line->key))
            return &ring->authorities[i];
    ring->authorities = grow(ring->authorities, ring->n_authorities, sizeof(*ring->authorities));
    ring->authorities[ring->n_authorities] = (struct authority){
        copy_text(line->names), copy_text(line->key),
        strpbrk(line->names, "*?") ? EVP_PKEY_Q_keygen(NULL, NULL, "ED25519") : NULL};
    return &ring->authorities[ring->n_authorities++];
}

static void add_authority(struct keyring *ring, const struct line *line, int renamed,
                          struct list *names)
{
    const struct authority *authority = learn_authority(ring, line);
    CLEANUP(freep) char *copy = copy_text(line->names);
    CLEANUP(freep) char *voucher = authority->voucher ? voucher_describe(authority->voucher) : NULL;

    if (voucher)
        add_destination("", ALIAS, VOUCHER_TYPE, voucher, renamed, names);
    for (char *rest = copy, *host; (host = strsep(&rest, ","));) {
        const char *port, *name = cut_port(host, &port);

        if (is_whole_name(name))
            add_destination(line->marker, name, line->type, line->key, renamed, names);
    }
}

static void add_host(struct keyring *ring, const struct line *line, int renamed, struct list *names)
{
    add_destination("", ALIAS, line->type, line->key, renamed, names);
    list_add(&ring->listed, line->key);
    if (*line->names != '|') {
        list_add(&ring->hosts, line->key);
        list_take(&ring->hosts, strndup(line->names, strcspn(line->names, ",")));
    }
}

void hosts_read(int file, int inside, struct keyring *ring, int renamed, struct list *names)
{
    CLEANUP(fclosep) FILE *input = must(fdopen(dup(file), "r"));
    CLEANUP(list_clear) struct list revoked = {0};
    CLEANUP(freep) char *text = NULL;
    struct line line;
    size_t size = 0;

    while (getline(&text, &size, input) > 0)
        if (parse(text, &line) && line.marker && streq(line.marker, "@revoked"))
            list_add(&revoked, line.key);
    rewind(input);
    while (getline(&text, &size, input) > 0) {
        if (!parse(text, &line))
            continue;
        dprintf(inside, "%s %s %s %s\n", line.marker ? line.marker : "", line.names, line.type,
                line.key);
        if (list_has(&revoked, line.key))
            list_add(&ring->revoked, line.key);
        else if (!line.marker)
            add_host(ring, &line, renamed, names);
        else if (streq(line.marker, "@cert-authority"))
            add_authority(ring, &line, renamed, names);
    }
}

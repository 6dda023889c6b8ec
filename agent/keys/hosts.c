#include "agent/keys/keys.h"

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

/* A certificate is held to a name, so an authority counts only for the hosts that it names in full.
 */
static void add_names(const char *text, struct list *names)
{
    CLEANUP(freep) char *copy = copy_text(text);

    for (char *rest = copy, *name; (name = strsep(&rest, ","));)
        if (*name && !strpbrk(name, "*?![|@>") && !list_has(names, name))
            list_add(names, name);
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
        if (list_has(&revoked, line.key) || (line.marker && !streq(line.marker, "@cert-authority")))
            continue;
        dprintf(renamed, "%s %s %s %s\n", line.marker ? line.marker : "",
                line.marker ? line.names : ALIAS, line.type, line.key);
        add_names(line.marker ? line.names : ALIAS, names);
        if (*line.names != '|') {
            list_add(&ring->hosts, line.key);
            list_take(&ring->hosts, strndup(line.names, strcspn(line.names, ",")));
        }
    }
}

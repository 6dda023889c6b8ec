#include "agent/lib/redact.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/invocation.h"

#define NAME "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define VALUE NAME ".~+=%"
#define VALUE_MIN 6

/* Each of the next three gives the length of the secret that follows *mark, or 0, and moves *mark
 * to its start. */

/* ://USER:PASSWORD@ */
static size_t in_url(const char **mark)
{
    const char *colon = *mark + strlen("://") + strspn(*mark + strlen("://"), VALUE);
    size_t length = *colon == ':' ? strspn(colon + 1, VALUE ":,") : 0;

    *mark = colon + 1;
    return length > 0 && colon[1 + length] == '@' ? length : 0;
}

/* A field with spaces in it is one word only if it is a whole argument, or fills a pair of quotes.
 */
static size_t in_field(const char **mark, char quote)
{
    static const char *const starts[] = {"Authorization: Bearer ", "Authorization: Basic ",
                                         "Authorization: token ", "Private-Token: ", "X-Api-Key: "};

    for (size_t i = 0; i < COUNT(starts); i++) {
        if (strncasecmp(*mark, starts[i], strlen(starts[i])) == 0) {
            size_t length = strspn(*mark += strlen(starts[i]), VALUE "/");

            return (*mark)[length] == quote && length >= VALUE_MIN && strchr(NAME, **mark) ? length
                                                                                           : 0;
        }
    }
    return 0;
}

/* --password=VALUE, or the same in a URL's query. */
static size_t in_parameter(const char **mark)
{
    static const char *const ends[] = {"password", "secret",  "token",
                                       "apikey",   "api-key", "api_key"};
    const char *name = *mark + 1, *equals = name + strspn(name, NAME);
    size_t length = *equals == '=' ? strspn(equals + 1, VALUE) : 0;

    *mark = equals + 1;
    for (size_t i = 0; length >= VALUE_MIN && i < COUNT(ends) && equals[1 + length] != '/'; i++)
        if ((size_t)(equals - name) >= strlen(ends[i]) &&
            strncasecmp(equals - strlen(ends[i]), ends[i], strlen(ends[i])) == 0)
            return length;
    return 0;
}

char *redact_known_forms(const char *text)
{
    char *redacted = NULL;
    FILE *out = must(open_memstream(&redacted, &(size_t){0}));
    const char *copied = text;
    bool in_url_word = false;

    for (const char *at = text; *at; at++) {
        const char *secret = at;
        char before = *(at == text ? "" : at - 1);
        size_t length = 0;

        in_url_word = starts_with(at, "://") || (in_url_word && !strchr(" \t\n'\"", *at));
        if (starts_with(at, "://"))
            length = in_url(&secret);
        else if ((starts_with(at, "--") && strchr(" '\"", before)) ||
                 (in_url_word && strchr("?&", *at)))
            length = in_parameter(&secret);
        else if (strchr("'\"", before))
            length = in_field(&secret, before);
        if (length == 0)
            continue;
        fprintf(out, "%.*s" INVOCATION_REDACTED, (int)(secret - copied), copied);
        copied = secret + length;
        at = copied - 1;
    }
    fputs(copied, out);
    fclose(out);
    return must(redacted);
}

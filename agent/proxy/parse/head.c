#include "agent/proxy/parse/head.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/text.h"
#include "agent/proxy/parse/fields.h"

#include <ctype.h>

static int fold(char byte)
{
    return byte == '_' || byte == '.' ? '-' : tolower((unsigned char)byte);
}

bool head_names_are_alike(const char *a, const char *b)
{
    for (; *a && fold(*a) == fold(*b); b++)
        a++;
    return !*a && !*b;
}

static bool has_any(const struct buffer *fields, const char *const *names)
{
    for (struct field field = {0}; fields_next(fields, &field);)
        for (const char *const *name = names; *name; name++)
            if (head_names_are_alike(field.name, *name))
                return true;
    return false;
}

char *head_next_parameter(const char **query, const char **value)
{
    const char *in = strpbrk(*query, "?&;");
    char *name, *out;

    if (!in)
        return NULL;
    in++;
    for (out = name = allocate(strcspn(in, "=&;") + 1, 1); *in && !strchr("=&;", *in); in++) {
        bool is_escape =
            *in == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2]);

        *out++ = (char)(is_escape ? strtol((char[]){in[1], in[2], '\0'}, NULL, 16) : *in);
        in += is_escape ? 2 : 0;
    }
    *query = in;
    *value = in + (*in == '=');
    return name;
}

bool head_overrides_method(const char *target, const struct buffer *fields)
{
    bool overrides = has_any(fields, (const char *[]){"X-HTTP-Method-Override", "X-HTTP-Method",
                                                      "X-Method-Override", "X-Method", NULL});
    const char *value;

    for (char *name; !overrides && (name = head_next_parameter(&target, &value)); free(name))
        overrides = head_names_are_alike(name, "_method") || strcasecmp(name, "$httpMethod") == 0;
    return overrides;
}

bool head_overrides_place(const struct buffer *fields)
{
    return has_any(fields, (const char *[]){"X-Original-URL", "X-Rewrite-URL", "X-Forwarded-Host",
                                            "X-Host", "Forwarded", NULL});
}

bool head_has_encoding(const struct buffer *fields)
{
    return has_any(fields, (const char *[]){"Content-Encoding", NULL});
}

bool head_has_plain_json(const struct buffer *fields)
{
    const char *type = fields_find(fields, "Content-Type"), *rest;

    if (!type || strncasecmp(type, "application/json", strlen("application/json")) != 0)
        return false;
    rest = type + strlen("application/json");
    return !head_has_encoding(fields) &&
           (!*rest ||
            (*rest == ';' && strcasecmp(rest + strspn(rest, "; "), "charset=utf-8") == 0));
}

/* A request's line has a word, and after a blank a target. */
enum head_start head_classify(const char *data, size_t size)
{
    size_t at = 0;

    while (at < size && isspace((unsigned char)data[at]))
        at++;
    for (bool after_blank = false; at < size && data[at] != '\n'; at++) {
        if (after_blank &&
            (data[at] == '/' || (size - at >= 4 && strncasecmp(data + at, "http", 4) == 0)))
            return HEAD_HTTP;
        after_blank = isspace((unsigned char)data[at]);
        if (!after_blank && !isgraph((unsigned char)data[at]))
            return HEAD_OTHER;
    }
    return at < size ? HEAD_OTHER : size > FIELDS_SIZE_MAX ? HEAD_HTTP : HEAD_UNCLEAR;
}

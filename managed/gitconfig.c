#include "managed/gitconfig.h"

#include "agent/lib/cleanup.h"

#include <ctype.h>

/* Makes the name at *at a lower-case string, one byte earlier so that there is room to end it. */
static const char *take_name(char **at)
{
    char *name = *at - 1, *out = name;

    while (isalnum((unsigned char)**at) || **at == '-')
        *out++ = (char)tolower((unsigned char)*(*at)++);
    *out = '\0';
    return name;
}

static char *skip_heading(char *at)
{
    bool quoted = false;

    for (; *at && *at != '\n' && (quoted || *at != ']'); at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
    }
    return at + (*at == ']');
}

static char *take_value(char **rest)
{
    char *at = *rest + strspn(*rest, " \t"), *value = *rest - 1, *out = value, *end = value;
    bool quoted = false;

    for (; *at && *at != '\n' && (quoted || (*at != '#' && *at != ';')); at++) {
        if (*at == '"') {
            quoted = !quoted;
        } else if (*at == '\\' && at[1]) {
            at += 1 + starts_with(at + 1, "\r\n");
            if (*at != '\n')
                *out++ = (char)(*at == 'n' ? '\n' : *at == 't' ? '\t' : *at);
            end = out;
        } else {
            *out++ = *at;
            if (quoted || !isspace((unsigned char)*at))
                end = out;
        }
    }
    *rest = strchrnul(at, '\n');
    *end = '\0';
    return value;
}

bool gitconfig_next(struct gitconfig *config)
{
    char *at = config->rest;

    while (*at) {
        if (*at == '[') {
            at++;
            config->section = take_name(&at);
            at = skip_heading(at);
        } else if (*at == '#' || *at == ';') {
            at = strchrnul(at, '\n');
        } else if (config->section && isalpha((unsigned char)*at)) {
            config->key = take_name(&at);
            at += strspn(at, " \t");
            config->value = "true";
            if (*at == '=') {
                at++;
                config->value = take_value(&at);
            }
            config->rest = at;
            return true;
        } else {
            at++;
        }
    }
    return false;
}

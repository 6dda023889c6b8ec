#include "agent/watch/argv.h"

#define NEEDS_NO_QUOTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

int argv_secrets_add(struct argv_secrets *secrets, const char *value)
{
    if (strlen(value) < ARGV_SECRET_MIN)
        return 0;
    for (size_t i = 0; i < secrets->count; i++)
        if (streq(secrets->values[i], value))
            return 0;
    if (secrets->count == ARGV_SECRETS_MAX)
        return -E2BIG;
    secrets->values[secrets->count] = strdup(value);
    if (!secrets->values[secrets->count])
        return -ENOMEM;
    secrets->count++;
    return 0;
}

void argv_secrets_clear(struct argv_secrets *secrets)
{
    while (secrets->count > 0) {
        char *value = secrets->values[--secrets->count];

        explicit_bzero(value, strlen(value));
        free(value);
    }
}

static char *finish(FILE *stream, char **text)
{
    bool failed = ferror(stream);

    return fclose(stream) != 0 || failed ? NULL : take_ptr(text);
}

/* Marks first and replaces afterwards, so that secrets which overlap leave no part behind. */
char *argv_redact(const char *text, const struct argv_secrets *secrets)
{
    size_t length = strlen(text), size;
    CLEANUP(freep) char *hidden = calloc(length + 1, 1), *redacted = NULL;
    FILE *stream = hidden ? open_memstream(&redacted, &size) : NULL;

    if (!stream)
        return NULL;
    for (size_t i = 0; i < secrets->count; i++) {
        const char *value = secrets->values[i];
        size_t value_length = strlen(value);

        for (const char *at = text; (at = strstr(at, value)); at += value_length)
            memset(hidden + (at - text), 1, value_length);
    }
    for (size_t i = 0; i < length; i++) {
        if (!hidden[i])
            putc_unlocked(text[i], stream);
        else if (!hidden[i + 1])
            fputs(ARGV_REDACTED, stream);
    }
    return finish(stream, &redacted);
}

static void put_quoted(const char *word, FILE *stream)
{
    if (*word && !word[strspn(word, NEEDS_NO_QUOTES)]) {
        fputs(word, stream);
        return;
    }
    putc('\'', stream);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", stream);
        else
            putc_unlocked(*word, stream);
    }
    putc('\'', stream);
}

char *argv_format(char *const *arguments, const struct argv_secrets *secrets)
{
    CLEANUP(freep) char *line = NULL;
    size_t size;
    FILE *stream = open_memstream(&line, &size);

    if (!stream)
        return NULL;
    for (size_t i = 0; arguments[i]; i++) {
        CLEANUP(freep) char *word = argv_redact(arguments[i], secrets);

        if (!word) {
            fclose(stream);
            return NULL;
        }
        if (i > 0)
            putc(' ', stream);
        put_quoted(word, stream);
    }
    return finish(stream, &line);
}

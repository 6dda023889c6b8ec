#include "agent/lib/invocation.h"

#include "agent/lib/environment.h"
#include "agent/lib/text.h"

/* Hiding "1" or "on" wherever it stands would hide the command and protect nothing. */
#define SECRET_LENGTH_MIN 4

static bool takes_value(const char *option)
{
    return streq(option, "--rcfile") || streq(option, "--init-file") || streq(option, "-rcfile") ||
           streq(option, "-init-file");
}

/* Bash also takes its long options with one dash, and some of those have a "c" or an "o". */
static bool is_long_option(const char *option)
{
    static const char *const names[] = {
        "debug",        "debugger",   "dump-po-strings", "dump-strings", "help",
        "login",        "noediting",  "noprofile",       "norc",         "posix",
        "pretty-print", "restricted", "verbose",         "version",
    };

    for (size_t i = 0; *option == '-' && i < COUNT(names); i++)
        if (streq(option + (option[1] == '-' ? 2 : 1), names[i]))
            return true;
    return false;
}

const char *const *invocation_find_script(const char *const *argv)
{
    bool wanted = false;

    for (argv += *argv != NULL; *argv && (is_long_option(*argv) || takes_value(*argv)); argv++)
        argv += takes_value(*argv) && argv[1];
    while (*argv && (**argv == '-' || **argv == '+')) {
        const char *letters = *argv++;

        if (streq(letters, "-") || streq(letters, "--"))
            break;
        for (; *letters; letters++) {
            wanted |= *letters == 'c';
            argv += (*letters == 'o' || *letters == 'O') && *argv;
        }
    }
    return wanted && *argv ? argv : NULL;
}

static bool is_plain(const char *word, bool first)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%=";

    return *word && word[strspn(word, plain)] == '\0' && !(first && strchr(word, '='));
}

char *invocation_quote(const char *const *words)
{
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));

    for (const char *const *word = words; *word; word++) {
        const char *quote = is_plain(*word, word == words) ? "" : "'";

        fprintf(out, "%s%s", word == words ? "" : " ", quote);
        for (const char *at = *word; *at; at++)
            *at == '\'' ? fputs("'\\''", out) : fputc(*at, out);
        fputs(quote, out);
    }
    return must(fclose(out) == 0 ? text : NULL);
}

char *invocation_describe(const char *const *argv)
{
    const char *const *script = invocation_find_script(argv);
    CLEANUP(freep) char *rest = NULL;

    if (!script)
        return invocation_quote(argv);
    if (!script[1])
        return copy_text(*script);
    rest = invocation_quote(script + 1);
    return text_format("%s # arguments: %s", *script, rest);
}

const char **invocation_secrets(const char *const *names, const char *const *environment)
{
    const char **secrets;
    size_t count = 0;

    while (names[count])
        count++;
    secrets = allocate(count + 1, sizeof(*secrets));
    for (count = 0; *names; names++) {
        const char *value = environment_get(environment, *names);

        if (value && strlen(value) >= SECRET_LENGTH_MIN)
            secrets[count++] = value;
    }
    return secrets;
}

/* Marks first and writes afterwards, so that secrets that overlap are both covered. */
char *invocation_redact(const char *text, const char *const *secrets, const char *mask)
{
    size_t length = strlen(text);
    CLEANUP(freep) bool *hidden = allocate(length + 1, sizeof(*hidden));
    char *copy = must(malloc((length / 2 + 1) * sizeof(INVOCATION_REDACTED))), *out = copy;

    for (size_t i = 0; mask && mask[i] && i < length; i++)
        hidden[i] = mask[i] == INVOCATION_HIDDEN;
    for (; *secrets; secrets++) {
        size_t size = strlen(*secrets);

        for (const char *at = text; size >= SECRET_LENGTH_MIN && (at = strstr(at, *secrets));
             at += size)
            memset(hidden + (at - text), true, size);
    }
    for (size_t i = 0; i < length; i++)
        if (!hidden[i])
            *out++ = text[i];
        else if (i == 0 || !hidden[i - 1])
            out = stpcpy(out, INVOCATION_REDACTED);
    *out = '\0';
    return copy;
}

#include "agent/lib/wildcard.h"

#include "agent/lib/cleanup.h"

/* With `open`, the text may go on after a space. Only the last star is ever retried. */
static bool match(const char *pattern, const char *end, const char *text, bool open)
{
    const char *retry_pattern = NULL, *retry_text = NULL;

    for (;;) {
        if (pattern == end && (!*text || (open && *text == ' ')))
            return true;
        if (pattern < end && *pattern == '*') {
            retry_pattern = ++pattern;
            retry_text = text;
        } else if (pattern < end && *pattern == *text) {
            pattern++;
            text++;
        } else if (retry_pattern && *retry_text) {
            pattern = retry_pattern;
            text = ++retry_text;
        } else {
            return false;
        }
    }
}

bool command_matches(const char *pattern, const char *text)
{
    const char *end = pattern + strlen(pattern);
    bool open = end - pattern > 2 && (streq(end - 2, " *") || streq(end - 2, ":*"));

    return match(pattern, open ? end - 2 : end, text, open);
}

/* Joins with spaces. A space within a word becomes a byte that only a star can match. */
static char *join_words(char *const *argv)
{
    size_t size = 1;

    for (char *const *word = argv; *word; word++)
        size += strlen(*word) + 1;

    char *text = allocate(size, 1), *out = text;

    for (char *const *word = argv; *word; word++) {
        if (word > argv)
            *out++ = ' ';
        for (const char *p = *word; *p; p++)
            *out++ = (char)(*p == ' ' ? '\x1f' : *p);
    }
    return text;
}

bool command_is_excluded(const char *pattern, char *const *argv)
{
    if (!argv[0] || streq(basename(argv[0]), "unshare"))
        return false;

    /* A star must not turn "make*" into "makes/../../any/program". */
    if (strchr(argv[0], '/') && !streq(pattern, "*") &&
        (!memchr(pattern, '/', strcspn(pattern, " ")) || strstr(argv[0], "../")))
        return false;

    CLEANUP(freep) char *text = join_words(argv);
    return command_matches(pattern, text);
}

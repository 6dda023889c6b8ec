#include "agent/lib/text.h"

#include <stdarg.h>

/* The length of the printable character at p, or 0. C1 and direction controls do not count. */
static size_t printable_length(const unsigned char *p)
{
    static const unsigned lowest[] = {0, 0, 0xa0, 0x800, 0x10000};
    size_t length = *p >= 0xf8 ? 0 : *p >= 0xf0 ? 4 : *p >= 0xe0 ? 3 : *p >= 0xc0 ? 2 : 0;
    unsigned code = *p & (0x7fU >> length);

    if (*p < 0x80)
        return *p >= ' ' && *p != 0x7f;
    for (size_t i = 1; i < length; i++) {
        if ((p[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (p[i] & 0x3f);
    }
    if (code < lowest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ||
        (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
        (code >= 0xfdd0 && code <= 0xfdef) || (code & 0xfffe) == 0xfffe)
        return 0;
    return length;
}

static char *escape(const char *text, bool keep_layout)
{
    char *escaped = must(malloc(strlen(text) * 6 + 1)), *out = escaped;

    for (const unsigned char *p = (const unsigned char *)text; *p;) {
        bool layout = *p == '\n' || *p == '\t';
        size_t length = layout ? keep_layout : printable_length(p);

        if (length > 0)
            out = mempcpy(out, p, length);
        else if (layout)
            out = stpcpy(out, *p == '\n' ? "\\n" : "\\t");
        else
            out += sprintf(out, *p < 0x80 ? "\\u%04x" : "\\x%02x", *p);
        p += length > 0 ? length : 1;
    }
    *out = '\0';
    return escaped;
}

char *text_escape(const char *text)
{
    return escape(text, false);
}

char *text_escape_lines(const char *text)
{
    return escape(text, true);
}

bool text_is_host(const char *text)
{
    return *text &&
           !text[strspn(text,
                        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:")];
}

char *text_format_list(const char *format, va_list arguments)
{
    char *text;

    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

int text_fail(char **error, int result, const char *format, ...)
{
    va_list arguments;

    errno = -result;
    va_start(arguments, format);
    *error = text_format_list(format, arguments);
    va_end(arguments);
    return result;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

const char *text_number(char text[static 24], intmax_t number)
{
    snprintf(text, 24, "%jd", number);
    return text;
}

#include "agent/lib/redact/fields.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/redact/forms.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME LETTERS DIGITS "_.-"
#define BASE64 LETTERS DIGITS "+/="
#define BLANKS " \t"
#define QUOTES "'\""

#define TOKEN_MIN 16 /* after its prefix */
#define SCHEME_MAX 20
#define KEY_BEGIN "-----BEGIN "
#define KEY_START "PRIVATE KEY-----"

/* Like strcspn(), but it stops at `end`. */
static const char *find_any(const char *at, const char *end, const char *bytes)
{
    while (at < end && !strchr(bytes, *at))
        at++;
    return at;
}

/* Keys in base64 have slashes too, but hardly ever after lower-case letters alone. */
static bool is_path(const char *text)
{
    size_t first = *text == '/' ? strspn(text + 1, LOWER) : 0;

    return starts_with(text, "./") || starts_with(text, "../") || starts_with(text, "~/") ||
           (first >= 3 && (text[1 + first] == '/' || !text[1 + first]));
}

static bool is_random(const char *start, const char *end)
{
    return end - start >= TOKEN_MIN && (find_any(start, end, DIGITS) < end ||
                                        find_any(start, end, &LETTERS[strlen(LOWER)]) < end);
}

static void hide(const struct word *word, const char *start, const char *end)
{
    word_hide(word, start - word->text, end - word->text);
}

void fields_hide_value(const struct word *word, const char *start, const char *end, unsigned flags)
{
    end = find_any(start, end, flags & FIELD_IN_DOUBT ? WORD_BREAKS QUOTES "$\\" : "\n");
    if (start < end && *start != WORD_EXPANSION && !is_path(start) &&
        !starts_with(start + strspn(start, LOWER), "://") &&
        find_any(start, end, LETTERS DIGITS) < end &&
        !forms_list_has("0 1 true false yes no on off none null", start, end - start))
        hide(word, start, end);
}

/* Each hide_ function from here on gives where the search goes on. */

/* After "://". What could be a port is not the start of a password. */
static const char *hide_in_url(const struct word *word, const char *user, unsigned flags)
{
    const char *colon = user + strcspn(user, ":/?#" BLANKS QUOTES "\n");
    const char *port = *colon == ':' ? colon + 1 + strspn(colon + 1, DIGITS) : colon, *sign = NULL;
    bool has_password = *user != '[' && *colon == ':' && !strchr("/?#\\", *port);
    const char *end = has_password ? colon : port;

    for (; has_password && !strchr(BLANKS "\n\"", *end) && !starts_with(end, "://"); end++) {
        if (sign && strchr("/?#,;&", *end))
            break;
        sign = *end == '@' ? end : sign;
    }
    if (sign)
        fields_hide_value(word, colon + 1, sign, flags);
    /* A token can stand in the user's place. */
    end = user + strspn(user, LETTERS DIGITS "_-");
    if ((*end == '@' || (sign && end == colon && sign - end < end - user)) && is_random(user, end))
        hide(word, user, end);
    return sign ? sign : user;
}

/* The lines of a PEM block, with real newlines between them or escaped ones. */
static const char *hide_key(const struct word *word, const char *at)
{
    for (const char *start = NULL;;) {
        const char *line = at + (starts_with(at, "\\n") ? 2 : strspn(at, "\r\n" BLANKS));
        const char *end = line + strspn(line, BASE64);

        if (end - line < TOKEN_MIN &&
            (!start || end == line || !starts_with(end + strspn(end, "\r\n\\n "), "-----END")))
            return at;
        hide(word, start = line, at = end);
    }
}

/* In a quoted JSON text, the quotes are themselves escaped. */
static const char *hide_quoted(const struct word *word, const char *opener, unsigned flags)
{
    size_t size = *opener == '\\' ? 2 : 1;
    const char *end = opener + size;

    if (starts_with(end, KEY_BEGIN))
        return end;
    while (*end && *end != '\n' && strncmp(end, opener, size) != 0)
        end += *end == '\\' && end[1] ? 2 : 1;
    fields_hide_value(word, opener + size, end, *end == *opener ? flags : FIELD_IN_DOUBT);
    return end;
}

static const char *hide_unquoted(const struct word *word, const char *start, unsigned flags)
{
    const char *end = start;

    if (starts_with(start, KEY_BEGIN) || starts_with(start + strspn(start, LOWER), "://"))
        return start;
    if (!(flags & FIELD_IS_WHOLE)) {
        end += strcspn(start, WORD_BREAKS QUOTES ",}");
    } else {
        /* Forms, connection strings and helm's lists go on with another name. */
        while (*end && !(strchr("&,;", *end) && strspn(end + 1, NAME) > 1 &&
                         end[1 + strspn(end + 1, NAME)] == '=' && end[2 + strspn(end + 1, NAME)]))
            end++;
    }
    if (*end != '(') /* a call, in some program's code */
        fields_hide_value(word, start, end, flags);
    return end;
}

/* The text after "NAME: ". Authorization has a scheme first, and Cookie has several values. */
static const char *hide_in_header(const struct word *word, const char *value, unsigned flags)
{
    size_t scheme = strspn(value, LETTERS DIGITS "-");
    const char *end;

    if (scheme > 0 && scheme < SCHEME_MAX && value[scheme] == ' ' && value[scheme + 1] > ' ')
        value += scheme + 1;
    end = value + strcspn(value, flags & FIELD_IS_WHOLE ? "\n" : WORD_BREAKS QUOTES ",}");
    /* Anything more on the line makes it prose, or code. */
    if (strchr("\n;,}" QUOTES, *end) || is_random(value, end))
        fields_hide_value(word, value, end, flags);
    return end;
}

static bool is_quote(const char *at)
{
    return *at && strchr(QUOTES, at[*at == '\\' && at[1]]);
}

/* `at` follows a name that stands for a secret. */
static const char *hide_after_name(const struct word *word, const char *name, const char *at,
                                   unsigned flags)
{
    const char *closed = at + strspn(at, "\\]" QUOTES), *sign = closed + strspn(closed, BLANKS);
    const char *after = sign + (starts_with(sign, ":=") || starts_with(sign, "=>") ? 2 : 1), *value;

    if (*at == '>' && name > word->text && name[-1] == '<')
        return hide_unquoted(word, at + 1, flags & FIELD_IN_DOUBT);
    if (!*sign || !strchr("=:", *sign) || *after == '=')
        return at;
    value = after + strspn(after, BLANKS);
    if (*sign == '=' && sign == closed && value != after)
        return at;
    if (is_quote(value) && !(value == at + 1 && (flags & FIELD_IS_WHOLE)))
        return hide_quoted(word, value, flags);
    if (*sign == '=' && value == after)
        return hide_unquoted(word, value, flags);
    /* With no blank, a colon is mostly part of a name. openssl has "pass:". */
    if (value == after && closed == at && !(flags & FIELD_IS_CARRIED) &&
        !(name == word->text && starts_with(name, "pass:")))
        return at;
    return hide_in_header(word, value, flags);
}

static const char *hide_at_name(const struct word *word, const char *name, unsigned flags)
{
    const char *end = name + strspn(name, NAME);
    size_t length = end - name, prefix = length > TOKEN_MIN ? forms_start(FORM_SHAPE, name) : 0;
    bool is_nested = name > word->text && !strchr("=:&,;?[", name[-1]);

    if (prefix > 0 && *end != '=' && is_random(name + prefix, end) && !is_path(word->text))
        hide(word, name + prefix, end);
    if (starts_with(end, "://"))
        return hide_in_url(word, end + strlen("://"), flags);
    if (starts_with(name, KEY_START))
        return hide_key(word, name + strlen(KEY_START));
    if (*end == ' ' && is_quote(end + 1) && forms_have(FORM_SQL, 0, name, length) &&
        (length > 2 || (name - word->text > 10 && strncasecmp(name - 11, "identified", 10) == 0)))
        return hide_quoted(word, end + 1, flags);
    if (*end == ' ' && forms_have(FORM_SCHEME, 0, name, length) &&
        is_random(end + 1, end + 1 + strspn(end + 1, NAME BASE64)))
        return hide_unquoted(word, end + 1, flags & FIELD_IN_DOUBT);
    if (*end && strchr("=:>]\\" QUOTES BLANKS, *end) && forms_name_a_secret(name, length))
        return hide_after_name(word, name, end, is_nested ? flags & FIELD_IN_DOUBT : flags);
    return end;
}

void fields_hide(const struct word *word, unsigned flags)
{
    for (const char *at = word->text; *(at += strcspn(at, NAME));)
        at = hide_at_name(word, at, flags);
}

#include "managed/pattern.h"

#include "agent/lib/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

#define CHOICES_MAX 32
#define SPANS_MAX 3

/* The first of `set` that no backslash quotes, or the end. */
static const char *find_unquoted(const char *text, const char *set)
{
    while (*text && !strchr(set, *text))
        text += text[0] == '\\' && text[1] ? 2 : 1;
    return text;
}

/* The first "{a,b}", or NULL. Braces without a comma are ordinary characters. */
static const char *find_choice(const char *text, const char **end)
{
    for (const char *open = find_unquoted(text, "{"); *open; open = find_unquoted(open + 1, "{")) {
        *end = find_unquoted(open + 1, "{}");
        if (**end == '}' && *find_unquoted(open + 1, ",}") == ',')
            return open;
    }
    return NULL;
}

/* The first "**" that shares its component with other text and is not the pattern's end, or NULL.
 */
static const char *find_span(const char *text, const char *from)
{
    for (const char *p = find_unquoted(from, "*["), *end; *p; p = find_unquoted(end, "*[")) {
        const char *close = *p == '[' ? find_unquoted(p, "]/") : NULL;

        end = !close ? p + strspn(p, "*") : *close == ']' ? close : p + 1;
        if (!close && end - p > 1 && *end && (*end != '/' || (p > text && p[-1] != '/')))
            return p;
    }
    return NULL;
}

static size_t count_spans(const char *text)
{
    size_t count = 0;

    for (const char *p = text; (p = find_span(text, p)); p += strspn(p, "*"))
        count++;
    return count;
}

static const char *choice_problem(const char *text)
{
    size_t count = 1;

    for (const char *open, *end; (open = find_choice(text, &end)); text = end + 1) {
        size_t choices = 0;

        if (find_unquoted(text, "{") != open)
            return "has braces within braces; write each path out";
        for (const char *p = open; p < end; p = find_unquoted(p + 1, ",}"), choices++)
            if (p[1] == '~' || p[1] == '/')
                return "has a choice that starts with \"~\" or \"/\"; write each path out";
        count *= choices;
        if (count > CHOICES_MAX)
            return "has more than 32 choices in braces; split it up";
    }
    return NULL;
}

static bool has_variable(const char *text)
{
    for (const char *p = find_unquoted(text, "$"); *p; p = find_unquoted(p + 1, "$"))
        if (p[1] == '{' || p[1] == '(' || isupper((unsigned char)p[1]))
            return true;
    return false;
}

const char *pattern_problem(const char *written)
{
    size_t length = strlen(written), backslashes = 0;
    const char *glob = find_unquoted(written, "*?[{");

    if (length == 0)
        return "is empty; write a path, or remove the entry";
    if (length >= PATH_MAX)
        return "is too long; a path has at most 4095 bytes";
    if (written[0] == ' ' || written[length - 1] == ' ')
        return "starts or ends with a space; remove it, or write [ ] for a space in the name";
    if (has_variable(written))
        return "has a variable, which is not expanded; write ~/ for the home directory, or the "
               "path in full";
    if (written[0] == '~' && written[1] && written[1] != '/')
        return "names a home directory by user; write ~/ for the account's, or the path in full";
    if (strstr(glob, "/../") || (*glob && length >= 3 && streq(written + length - 3, "/..")))
        return "has \"..\" after a wildcard; write the path without it";
    while (backslashes < length && written[length - 1 - backslashes] == '\\')
        backslashes++;
    if (backslashes % 2 || strstr(written, "\\/"))
        return "has a backslash that quotes nothing; separate folders with \"/\"";
    if (count_spans(written) > SPANS_MAX)
        return "has \"**\" within a name more than 3 times; write \"*\", or \"/**/\" for any depth";
    return choice_problem(written);
}

bool pattern_is_relative(const char *written)
{
    return written[0] != '/' && written[0] != '~';
}

char *pattern_quote(const char *path)
{
    char *quoted = malloc(strlen(path) * 2 + 1), *out = quoted;

    if (!quoted)
        return NULL;
    for (; *path; path++) {
        if (strchr("*?[{\\", *path))
            *out++ = '\\';
        *out++ = *path;
    }
    *out = '\0';
    return quoted;
}

static char *drop_component(char *start, char *end)
{
    char *slash = memrchr(start, '/', (size_t)(end - start));

    return slash ? slash : start;
}

static bool ends_in_any_depth(const char *start, const char *end)
{
    return end - start >= 3 && memcmp(end - 3, "/**", 3) == 0;
}

/* In place. The text starts with a slash. */
static void normalise(char *text)
{
    char *out = text;

    for (const char *in = text + strspn(text, "/"); *in; in += strspn(in, "/")) {
        size_t length = strcspn(in, "/");
        bool any_depth = length == 2 && starts_with(in, "**");

        if (length == 2 && starts_with(in, "..")) {
            out = drop_component(text, out);
        } else if (!(length == 1 && *in == '.') && !(any_depth && ends_in_any_depth(text, out))) {
            *out++ = '/';
            out = (char *)memmove(out, in, length) + length;
        }
        in += length;
    }
    if (ends_in_any_depth(text, out))
        out -= 3;
    out[out == text] = '\0';
}

/* `done` has no choices left in it; `rest` may. */
static int expand(const char *done, const char *rest, json_t *patterns)
{
    const char *end, *open = find_choice(rest, &end);

    if (!open) {
        CLEANUP(freep) char *whole = text_format("/%s%s", done, rest);

        if (!whole)
            return -ENOMEM;
        normalise(whole);
        return json_array_append_new(patterns, json_string_nocheck(whole)) < 0 ? -ENOMEM : 0;
    }
    for (const char *p = open, *next; p < end; p = next) {
        next = find_unquoted(p + 1, ",}");

        CLEANUP(freep)
        char *head =
            text_format("%s%.*s%.*s", done, (int)(open - rest), rest, (int)(next - p - 1), p + 1);
        if (!head || expand(head, end + 1, patterns) < 0)
            return -ENOMEM;
    }
    return 0;
}

int pattern_resolve(const char *written, const char *home, const char *root, json_t *patterns)
{
    const char *base = written[0] == '~' ? home : written[0] == '/' ? "" : root;
    CLEANUP(freep) char *folder = text_format("%s/", base);

    return folder ? expand(folder, written + (written[0] == '~'), patterns) : -ENOMEM;
}

int pattern_add_spans(json_t *patterns, size_t first)
{
    /* Each span doubles the readings, and braces can put together more than were written. */
    size_t most = first + ((json_array_size(patterns) - first) << SPANS_MAX);

    for (size_t i = first; i < json_array_size(patterns) && json_array_size(patterns) < most;) {
        const char *text = json_string_value(json_array_get(patterns, i));
        const char *span = find_span(text, text), *rest = span ? span + strspn(span, "*") : NULL;
        CLEANUP(freep) char *near = NULL, *deep = NULL;

        if (!span) {
            i++;
            continue;
        }
        near = text_format("%.*s*%s", (int)(span - text), text, rest);
        deep = text_format("%.*s*/**/*%s", (int)(span - text), text, rest);
        if (json_array_append_new(patterns, json_string_nocheck(deep)) < 0 ||
            json_array_set_new(patterns, i, json_string_nocheck(near)) < 0)
            return -ENOMEM;
    }
    return 0;
}

bool pattern_looks_negated(const char *written)
{
    return starts_with(written, "!") || starts_with(written, "**/!");
}

/* The glob with each "[...]" as the text that it is. */
static char *quote_sets(const char *glob)
{
    char *quoted = allocate(strlen(glob) * 2 + 1, 1), *out = quoted;

    for (bool in_set = false; *glob; *out++ = *glob++) {
        if (*glob == '\\' && glob[1]) {
            *out++ = *glob++;
            continue;
        }
        in_set = *glob == '[' || (in_set && *glob != ']');
        if (in_set && strchr("*?[", *glob))
            *out++ = '\\';
    }
    return quoted;
}

bool pattern_matches_name(const char *glob, const char *name)
{
    CLEANUP(freep) char *quoted = strchr(name, '[') && strchr(glob, '[') ? quote_sets(glob) : NULL;

    return fnmatch(glob, name, 0) == 0 || (quoted && fnmatch(quoted, name, 0) == 0);
}

static const char *next_component(const char *text)
{
    text += strcspn(text, "/");
    return text + strspn(text, "/");
}

static bool component_matches(const char *pattern, const char *path)
{
    CLEANUP(freep) char *glob = strndup(pattern, strcspn(pattern, "/"));
    CLEANUP(freep) char *name = strndup(path, strcspn(path, "/"));

    return glob && name && pattern_matches_name(glob, name);
}

/* Only the last "**" is ever retried, which keeps this quadratic. */
static bool match(const char *pattern, const char *path, bool above)
{
    const char *retry_pattern = NULL, *retry_path = NULL;

    pattern += strspn(pattern, "/");
    path += strspn(path, "/");
    while (*path) {
        if (!*pattern && above)
            return true;
        if (starts_with(pattern, "**/")) {
            retry_pattern = pattern = next_component(pattern);
            retry_path = path;
        } else if (*pattern && component_matches(pattern, path)) {
            pattern = next_component(pattern);
            path = next_component(path);
        } else if (retry_pattern) {
            pattern = retry_pattern;
            path = retry_path = next_component(retry_path);
        } else {
            return false;
        }
    }
    return !*pattern && !above;
}

bool pattern_matches(const char *pattern, const char *path)
{
    return match(pattern, path, false);
}

/* What is in these is public, and tools break without any part of it. A dot stands for a version.
 */
static const char *const packages[] = {
    "/node_modules/",   "/site-packages/",     "/dist-packages/",   "/bower_components/",
    "/lib/python3.",    "/pkg/mod/",           "/.cargo/registry/", "/.m2/repository/",
    "/.gradle/caches/", "/.rustup/toolchains/"};

static bool goes_through(const char *text, const char *package)
{
    const char *found = strstr(text, package);

    return found && strchr(found + strlen(package) - 1, '/');
}

bool pattern_passes_over(const char *pattern, const char *path)
{
    for (size_t i = 0; i < COUNT(packages); i++)
        if (goes_through(path, packages[i]) && !goes_through(pattern, packages[i]))
            return strstr(pattern, "/**/") != NULL;
    return false;
}

bool pattern_names_toolchain(const char *pattern)
{
    CLEANUP(freep) char *inside = text_format("/%s/", pattern);

    for (size_t i = 0; i < COUNT(packages); i++)
        if (goes_through(inside, packages[i]))
            return true;
    return strstr(inside, "/.venv/") || strstr(inside, "/venv/");
}

bool pattern_matches_above(const char *pattern, const char *path)
{
    return match(pattern, path, true);
}

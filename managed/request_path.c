#include "managed/request_path.h"

#include "agent/lib/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <jansson.h>

/* After a name, these start a suffix that many servers drop before they route. */
#define SUFFIX_MARKS ".; ?#"
/* And after these, some take nothing more for the path. */
#define CUT_MARKS ";?#"

static bool is_escape(const char *text)
{
    return *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
}

/* A zero byte becomes another control character, so that it cannot end the text. */
static char *decode(const char *text, size_t length)
{
    char *decoded = allocate(length + 1, 1), *out = decoded;

    for (const char *in = text; in < text + length; in += is_escape(in) ? 3 : 1) {
        int byte = is_escape(in) ? (int)strtol((char[]){in[1], in[2], '\0'}, NULL, 16)
                                 : (unsigned char)*in;

        if (byte != '/' || out == decoded || out[-1] != '/')
            *out++ = (char)(byte == 0 ? 1 : byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    }
    return decoded;
}

static const char *spelling_problem(const char *target, size_t length)
{
    _Static_assert(REQUEST_PATH_MAX == 8192, "the text below states the limit");
    if (length > REQUEST_PATH_MAX)
        return "its path is longer than 8192 bytes";
    if (*target != '/' || target[1] == '/' || strncasecmp(target + 1, "%2f", 3) == 0)
        return "its target does not start with exactly one slash";
    for (const char *at = target; *at; at++) {
        if (*at == '#' || (unsigned char)*at <= ' ')
            return "its target has a fragment, a space or a control character";
        if (at < target + length && ((unsigned char)*at > '~' || (*at == '%' && !is_escape(at))))
            return "its path has a byte that must be percent-encoded";
    }
    return NULL;
}

static const char *reading_problem(const char *path)
{
    json_auto_t *text = json_string(path);
    const char *parameters = strchr(path, ';');

    for (const char *at = path; *at; at++) {
        size_t dots = *at == '/' ? strspn(at + 1, ".") : 0;

        if (*at == '\\' || iscntrl((unsigned char)*at))
            return "its path has a backslash or a control character";
        if ((dots == 1 || dots == 2) && strchr("/ " CUT_MARKS, at[1 + dots]))
            return "its path has a dot segment";
    }
    if (strstr(path, "%2e") || strstr(path, "%2f") || strstr(path, "%5c"))
        return "its path has a dot or a slash that is encoded twice";
    if (parameters && strchr(parameters, '/'))
        return "its path has a semicolon before a slash";
    return text ? NULL : "its path is not UTF-8";
}

char *request_path_read(const char *target, const char **problem)
{
    size_t length = strcspn(target, "?");
    CLEANUP(freep) char *path = NULL;

    if ((*problem = spelling_problem(target, length)))
        return NULL;
    path = decode(target, length);
    return (*problem = reading_problem(path)) ? NULL : take_ptr(&path);
}

size_t request_glob_literal(const char *glob)
{
    return strcspn(glob, "*?[");
}

char *request_glob_read(const char *written, bool restricts, enum glob_reach *reach)
{
    char *glob = decode(written, strlen(written));
    size_t whole = strlen(glob), length = whole;

    if (length >= strlen("/**") && streq(glob + length - strlen("/**"), "/**"))
        length -= strlen("/**");
    length -= length > 0 && glob[length - 1] == '/';
    glob[length] = '\0';
    *reach = restricts                                             ? GLOB_RESTRICTS
             : length == whole && glob[request_glob_literal(glob)] ? GLOB_EXACT
                                                                   : GLOB_BELOW;
    return glob;
}

/* ends[i] says whether the glob so far matches the first i bytes. So nothing is tried twice. */
struct progress {
    const char *text;
    size_t length;
    bool ends[REQUEST_PATH_MAX + 1];
};

static size_t pass_stars(struct progress *at, const char *glob, bool crosses_slashes)
{
    bool has_begun = false, is_double = glob[1] == '*', is_folders = is_double && glob[2] == '/';

    for (size_t i = 1; i <= at->length; i++) {
        bool is_slash = at->text[i - 1] == '/';

        has_begun |= at->ends[i - 1];
        has_begun &= is_double || crosses_slashes || !is_slash;
        at->ends[i] |= has_begun && (is_slash || !is_folders);
    }
    return 1 + is_double + is_folders;
}

static size_t pass_one(struct progress *at, const char *glob)
{
    const char *close = *glob == '[' && glob[1] ? strchr(glob + 2, ']') : NULL;
    CLEANUP(freep) char *class = close ? must(strndup(glob, (size_t)(close + 1 - glob))) : NULL;

    for (size_t i = at->length; i > 0; i--) {
        const char byte[] = {at->text[i - 1], '\0'};

        at->ends[i] = at->ends[i - 1] && (class          ? fnmatch(class, byte, FNM_PATHNAME) == 0
                                          : *glob == '?' ? *byte != '/'
                                                         : *byte == *glob);
    }
    at->ends[0] = false;
    return class ? strlen(class) : 1;
}

bool request_glob_matches(const char *glob, enum glob_reach reach, const char *text)
{
    static const char *const followers[] = {
        [GLOB_EXACT] = "", [GLOB_BELOW] = "/", [GLOB_RESTRICTS] = ("/" SUFFIX_MARKS)};
    size_t literal = request_glob_literal(glob);
    struct progress at;

    /* A wildcard that grants must not cover what a server would cut off. */
    if (strncmp(glob, text, literal) != 0 || strlen(text) > REQUEST_PATH_MAX ||
        (reach != GLOB_RESTRICTS && glob[literal] && glob[strlen(glob) - 1] != '*' &&
         strpbrk(text + literal, CUT_MARKS)))
        return false;
    at.text = text + literal;
    at.length = strlen(at.text);
    memset(at.ends, false, at.length + 1);
    at.ends[0] = true;
    for (glob += literal; *glob;)
        glob += *glob == '*' ? pass_stars(&at, glob, reach == GLOB_RESTRICTS) : pass_one(&at, glob);
    for (size_t i = 0; i <= at.length; i++)
        if (at.ends[i] && strchr(followers[reach], at.text[i]))
            return true;
    return false;
}

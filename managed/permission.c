#include "managed/permission.h"

#include "agent/lib/text.h"

#include <fnmatch.h>

/* Here only "//" is absolute, and a name with no folder matches at any depth, as in .gitignore. */
static char *path_form(const char *path)
{
    const char *slash = strchr(path, '/');

    if (starts_with(path, "//"))
        return copy_text(path + 1);
    if (path[0] == '/')
        return text_format(".%s", path);
    if ((slash && slash[1]) || path[0] == '~' || !path[strspn(path, "./")] || streq(path, "**"))
        return copy_text(path);
    return text_format("**/%s", path);
}

/* Whether it is one folder's name with "/" and "**" after it. A deny has that at any depth. */
static bool is_lone_folder(const char *path)
{
    size_t length = strcspn(path, "/");

    return streq(path + length, "/**") && !strchr("~!", *path) && strspn(path, ".*") < length;
}

/* The first choice has no wildcard, so the name is reserved at the root even while it is missing.
 */
static char *denied_form(enum key key, const char *path)
{
    if (!is_lone_folder(path))
        return path_form(path);
    return text_format(key == KEY_DENY_WRITE ? "{.,**}/%s" : "**/%s", path);
}

static const struct tool {
    const char *start;
    char *(*form)(const char *argument);
    enum key allow, deny, ask;
} tools[] = {
    {"WebFetch(domain:", copy_text, KEY_ALLOWED_DOMAINS, KEY_DENIED_DOMAINS, KEY_COUNT},
    {"Read(", path_form, KEY_ALLOW_READ, KEY_DENY_READ, KEY_COUNT},
    {"Edit(", path_form, KEY_ALLOW_WRITE, KEY_DENY_WRITE, KEY_COUNT},
    {"Write(", path_form, KEY_COUNT, KEY_DENY_WRITE, KEY_COUNT},
    {"Bash(", copy_text, KEY_COUNT, KEY_PERMISSIONS_DENY, KEY_PERMISSIONS_ASK},
};

static int feed(const struct tool *tool, enum key key, const char *rest, char **value)
{
    size_t length = strlen(rest += strspn(rest, " "));

    while (length > 0 && rest[length - 1] == ' ')
        length--;
    if (length < 2 || rest[--length] != ')')
        return -EINVAL;
    while (rest[length - 1] == ' ')
        length--;

    CLEANUP(freep) char *argument = must(strndup(rest, length));
    *value = key == KEY_DENY_READ || key == KEY_DENY_WRITE ? denied_form(key, argument)
                                                           : tool->form(argument);
    return 0;
}

int permission_feed(enum key list, const char *rule, enum key *key, char **value)
{
    rule += strspn(rule, " ");
    /* A tool's name may be a pattern, such as "*". */
    if (fnmatch(rule, "Bash", 0) == 0)
        rule = "Bash(*)";
    for (const struct tool *tool = tools; tool < tools + COUNT(tools); tool++) {
        enum key fed = list == KEY_PERMISSIONS_ALLOW  ? tool->allow
                       : list == KEY_PERMISSIONS_DENY ? tool->deny
                                                      : tool->ask;

        if (fed == KEY_COUNT || !starts_with(rule, tool->start))
            continue;

        int r = feed(tool, fed, rule + strlen(tool->start), value);
        if (r >= 0)
            *key = fed;
        return r;
    }
    *key = KEY_COUNT;
    *value = NULL;
    return 0;
}

#include "agent/cli/unit_files.h"

#include "agent/lib/designation.h"
#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "managed/node.h"
#include "managed/report.h"

#include <glob.h>

#define BLANKS " \t\r\n"

/* Strongest first. */
static const char *const folders[] = {
    "/etc/systemd/system",    "/run/systemd/transient",        "/run/systemd/system",
    "/run/systemd/generator", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system",
};

static char *trim(char *text)
{
    char *end = text + strlen(text);

    while (end > text && strchr(BLANKS, end[-1]))
        *--end = '\0';
    return text + strspn(text, BLANKS);
}

bool units_is_command_key(const char *key)
{
    return starts_with(key, "Exec") && !strstr(key, "Path");
}

bool units_is_compound(const char *command)
{
    char quote = 0;

    for (const char *at = command; *at; at += at[0] == '\\' && at[1] ? 2 : 1) {
        if (*at == quote)
            quote = 0;
        else if (!quote && strchr("\"'", *at))
            quote = *at;
        else if (!quote && *at == ';' && at > command && strchr(BLANKS, at[-1]) && at[1] &&
                 strchr(BLANKS, at[1]))
            return true;
    }
    return false;
}

/* The prefixes "+" and "!" make a command run as root. */
char *units_find_unconfined(const char *command)
{
    size_t prefixes = strspn(command, "@-:+!\"'");
    CLEANUP(freep)
    char *program = must(strndup(command + prefixes, strcspn(command + prefixes, BLANKS "\"'")));

    if (strcspn(command, "+!") >= prefixes && !designation_is_paddock_shell(program) &&
        !streq(program, "paddock-sh"))
        return take_ptr(&program);
    return units_is_compound(command) ? copy_text("what follows \";\"") : NULL;
}

char *units_first_unconfined(const json_t *unit)
{
    char *program = NULL;
    const char *key;
    json_t *values;

    json_object_foreach ((json_t *)unit, key, values)
        for (size_t i = 0; !program && units_is_command_key(key) && i < json_array_size(values);
             i++)
            program = units_find_unconfined(json_string_value(json_array_get(values, i)));
    return program;
}

/* An empty value empties the list. */
static void take_line(json_t *unit, char *line, bool *in_service)
{
    char *value = strchr(line, '=');

    if (*line == '[')
        *in_service = streq(line, "[Service]");
    if (!*in_service || !value)
        return;
    *value = '\0';
    value = trim(value + 1);
    if (*value)
        json_array_append_new(report_member(unit, trim(line), json_array),
                              json_string_nocheck(value));
    else
        json_object_del(unit, trim(line));
}

/* A backslash at the end joins the next line on, past any comments. */
static void read_file(const char *path, json_t *unit)
{
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    CLEANUP(freep) char *buffer = NULL, *joined = NULL;
    bool in_service = false;
    size_t size = 0;

    while (file && getline(&buffer, &size, file) > 0) {
        CLEANUP(freep) char *before = NULL;
        char *line = buffer + (starts_with(buffer, "\xef\xbb\xbf") ? 3 : 0);
        size_t length, backslashes = 0;

        line[strcspn(line, "\r\n")] = '\0';
        if (line[strspn(line, BLANKS)] && strchr("#;", line[strspn(line, BLANKS)]))
            continue;
        before = take_ptr(&joined);
        joined = text_format("%s%s", before ? before : "", line);
        for (length = strlen(joined);
             backslashes < length && joined[length - 1 - backslashes] == '\\';)
            backslashes++;
        if (backslashes % 2) {
            joined[length - 1] = ' ';
            continue;
        }
        take_line(unit, trim(joined), &in_service);
        free(take_ptr(&joined));
    }
    if (joined)
        take_line(unit, trim(joined), &in_service);
}

/* Maps the name of each file that matches to its path, unless a stronger folder had the name. */
static void collect(const char *name, const char *rest, json_t *found)
{
    for (size_t folder = 0; folder < COUNT(folders); folder++) {
        CLEANUP(freep) char *pattern = text_format("%s/%s%s", folders[folder], name, rest);
        glob_t paths;

        if (glob(pattern, GLOB_NOESCAPE, NULL, &paths) != 0)
            continue;
        for (size_t i = 0; i < paths.gl_pathc; i++)
            if (!json_object_get(found, basename(paths.gl_pathv[i])))
                json_object_set_new(found, basename(paths.gl_pathv[i]),
                                    json_string(paths.gl_pathv[i]));
        globfree(&paths);
    }
}

static void read_in_name_order(json_t *files, json_t *unit)
{
    while (json_object_size(files) > 0) {
        const char *name, *first = NULL;
        json_t *path;

        json_object_foreach (files, name, path)
            if (!first || strcmp(name, first) < 0)
                first = name;
        read_file(member_text(files, first), unit);
        json_object_del(files, first);
    }
}

/* Drop-ins come from the unit's own folder, its template's, those of each prefix, and every
 * service's. */
json_t *units_read(const char *name, bool unwrapped)
{
    size_t stem = strcspn(name, "@");
    CLEANUP(freep)
    char *template = name[stem] ? text_format("%.*s@.service", (int)stem, name) : NULL;
    json_auto_t *files = json_object(), *drop_ins = json_object();
    json_t *unit;

    collect(name, "", files);
    collect(name, ".d/*.conf", drop_ins);
    if (template && json_object_size(files) == 0)
        collect(template, "", files);
    if (template)
        collect(template, ".d/*.conf", drop_ins);
    while (stem-- > 0) {
        CLEANUP(freep) char *prefix = must(strndup(name, stem + 1));

        if (name[stem] == '-')
            collect(prefix, ".service.d/*.conf", drop_ins);
    }
    collect("service", ".d/*.conf", drop_ins);
    if (json_object_size(files) == 0)
        return NULL;
    if (unwrapped)
        json_object_del(drop_ins, UNITS_WRAPPER);
    unit = json_object();
    read_in_name_order(files, unit);
    read_in_name_order(drop_ins, unit);
    return unit;
}

const char *units_value(const json_t *unit, const char *key)
{
    const json_t *values = json_object_get(unit, key);

    return values ? json_string_value(json_array_get(values, json_array_size(values) - 1)) : "";
}

char *units_user(const json_t *unit, const char *name)
{
    const char *user = units_value(unit, "User"), *at = strchr(name, '@');
    const char *mark = strcasestr(user, "%i");

    if (!mark || !at)
        return copy_text(user);
    return text_format("%.*s%.*s%s", (int)(mark - user), user,
                       (int)(strlen(at + 1) - strlen(".service")), at + 1, mark + strlen("%i"));
}

json_t *units_skipping_shell(const char *account, uid_t uid)
{
    CLEANUP(freep) char *number = text_format("%u", uid);
    json_t *skipping = json_object(), *unused;
    json_auto_t *names = json_object();
    const char *name;

    collect("*.service", "", names);
    collect("*.wants/*@?*.service", "", names);
    json_object_foreach (names, name, unused) {
        json_auto_t *unit = units_read(name, false);
        CLEANUP(freep) char *user = units_user(unit, name), *program = NULL;

        if ((streq(user, account) || streq(user, number)) &&
            (program = units_first_unconfined(unit)))
            json_object_set_new(skipping, name, node_text(program));
    }
    return skipping;
}

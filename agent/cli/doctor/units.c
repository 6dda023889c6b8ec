#include "agent/cli/doctor/units.h"

#include "agent/lib/designation.h"
#include "agent/lib/member.h"
#include "agent/lib/text.h"

#include <glob.h>

#define BLANKS " \t\r\n"

const char *const units_system_folders[] = {
    "/etc/systemd/system",
    "/run/systemd/transient",
    "/run/systemd/system",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    NULL,
};

static char *trim(char *text)
{
    char *end = text + strlen(text);

    while (end > text && strchr(BLANKS, end[-1]))
        *--end = '\0';
    return text + strspn(text, BLANKS);
}

/* The prefixes "+" and "!" make a command run as root. */
static bool skips_shell(char *command, char **program)
{
    size_t prefixes = strspn(command, "@-:+!\"'");

    *program = command + prefixes;
    (*program)[strcspn(*program, BLANKS "\"'")] = '\0';
    return strcspn(command, "+!") >= prefixes && !designation_is_paddock_shell(*program) &&
           !streq(*program, "paddock-sh");
}

/* `unit` gets User, and each Exec key that has a command which skips the shell. */
static void assign(json_t *unit, const char *key, char *value)
{
    char *program;

    if (!*value)
        json_object_del(unit, key);
    else if (streq(key, "User"))
        json_object_set_new(unit, key, json_string(value));
    else if (starts_with(key, "Exec") && !strstr(key, "Path") && skips_shell(value, &program))
        json_object_set_new(unit, key, json_string(program));
}

static void read_file(const char *path, json_t *unit)
{
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    CLEANUP(freep) char *buffer = NULL;
    bool in_service = false, continued = false;
    size_t size = 0;

    while (file && getline(&buffer, &size, file) > 0) {
        char *line = trim(buffer), *value = strchr(line, '=');
        bool continuation = continued;

        if (*line == '#' || *line == ';')
            continue;
        continued = *line && line[strlen(line) - 1] == '\\';
        if (!continuation && *line == '[')
            in_service = streq(line, "[Service]");
        if (!continuation && in_service && value) {
            *value = '\0';
            assign(unit, trim(line), trim(value + 1));
        }
    }
}

/* Maps the name of each file that matches to its path, unless a stronger folder had the name. */
static void collect(const char *const *folders, const char *name, const char *rest, json_t *found)
{
    for (; *folders; folders++) {
        CLEANUP(freep) char *pattern = text_format("%s/%s%s", *folders, name, rest);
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

static json_t *read_unit(const char *const *folders, const json_t *files, const char *name)
{
    const char *at = strchr(name, '@');
    CLEANUP(freep)
    char *template = at ? text_format("%.*s@.service", (int)(at - name), name) : NULL;
    const json_t *path = json_object_get(files, name);
    json_auto_t *drop_ins = json_object();
    json_t *unit = json_object();

    collect(folders, name, ".d/*.conf", drop_ins);
    if (template) {
        collect(folders, template, ".d/*.conf", drop_ins);
        path = path ? path : json_object_get(files, template);
    }
    if (path) {
        read_file(json_string_value(path), unit);
        read_in_name_order(drop_ins, unit);
    }
    return unit;
}

static bool runs_as(const json_t *unit, const char *name, const char *account, uid_t uid)
{
    const char *user = member_text(unit, "User"), *at = strchr(name, '@');
    char number[16];

    snprintf(number, sizeof(number), "%u", uid);
    if (user && at && (streq(user, "%i") || streq(user, "%I")))
        return starts_with(at + 1, account) && streq(at + 1 + strlen(account), ".service");
    return user && (streq(user, account) || streq(user, number));
}

json_t *units_skipping_shell(const char *const *folders, const char *account, uid_t uid)
{
    json_auto_t *files = json_object(), *names = json_object();
    json_t *skipping = json_object(), *unused;
    const char *name;

    collect(folders, "*.service", "", files);
    collect(folders, "*.wants/*@?*.service", "", names);
    json_object_update(names, files);
    json_object_foreach (names, name, unused) {
        json_auto_t *unit = read_unit(folders, files, name);

        if (runs_as(unit, name, account, uid) && json_object_del(unit, "User") == 0 &&
            json_object_size(unit) > 0)
            json_object_set(skipping, name, json_object_iter_value(json_object_iter(unit)));
    }
    return skipping;
}

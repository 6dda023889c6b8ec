#include "agent/cli/units/unwrapped.h"

#include "agent/cli/ask.h"
#include "agent/cli/folder.h"
#include "agent/cli/units/service.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "managed/file.h"

#define COPIES "/run/systemd/system"

static const char *drop_in_at(const json_t *service, size_t index)
{
    return json_string_value(json_array_get(json_object_get(service, "DropInPaths"), index));
}

static bool is_wrapped(const json_t *service)
{
    for (size_t i = 0; drop_in_at(service, i); i++)
        if (streq(basename(drop_in_at(service, i)), WRAPPER_NAME))
            return true;
    return false;
}

/* A link in the place of the unit's file would make the copy an alias. */
static int make_copy(const json_t *service, const char *file, const char *folder, char **error)
{
    CLEANUP(freep) char *text = NULL;
    int result = file_read_guarded(cli_text(service, "FragmentPath"), FILE_ANY_OWNER, &text, error);

    if (result < 0)
        return result;
    result = folder_make(folder, 0755);
    for (size_t i = 0; result == 0 && drop_in_at(service, i); i++) {
        const char *drop_in = drop_in_at(service, i);
        CLEANUP(freep) char *link = path_join(folder, basename(drop_in));

        if (!streq(basename(drop_in), WRAPPER_NAME) && symlink(drop_in, link) < 0)
            result = -errno;
    }
    if (result < 0 || (result = folder_put(file, text, 0644)) < 0)
        return text_fail(error, result, "cannot write to " COPIES ": %m");
    return 0;
}

/* %y and %Y give the copy's place, and nothing tells them from a path that was written out. */
static bool names_own_place(const json_t *copy)
{
    const char *property;
    json_t *rows;

    json_object_foreach ((json_t *)copy, property, rows) {
        CLEANUP(freep) char *text = service_is_command_list(property) ? json_dumps(rows, 0) : NULL;

        if (text && strstr(text, COPIES))
            return true;
    }
    return false;
}

/* The copy's name is a mark and the service's, so what %n or %p give is right without the mark. */
int unwrapped_describe(sd_bus *bus, json_t *service, json_t **unwrapped, char **error)
{
    CLEANUP(freep) char *mark = text_format("paddockcopy%dof", getpid());
    CLEANUP(freep) char *file = text_format(COPIES "/%s%s", mark, cli_text(service, "Id"));
    CLEANUP(freep) char *folder = text_format("%s.d", file), *marked = NULL, *plain = NULL;
    json_auto_t *copy = NULL;
    int result;

    if (!is_wrapped(service)) {
        *unwrapped = json_incref(service);
        return 0;
    }
    if ((result = make_copy(service, file, folder, error)) == 0)
        result = bus_describe_service(bus, basename(file), &copy, error);
    unlink(file);
    folder_remove(folder);
    if (result < 0)
        return result;
    if (!streq(cli_text(copy, "LoadState"), "loaded") || names_own_place(copy))
        return text_fail(error, -ENOTSUP,
                         "its own commands cannot be told from under " WRAPPER_NAME
                         "; stop the unit, delete that drop-in, and wrap it again");
    marked = must(json_dumps(copy, 0));
    plain = service_replace(marked, mark, "");
    *unwrapped = must(json_loads(plain, 0, NULL));
    return 0;
}

#include "agent/cli/units/service.h"

#include "agent/cli/ask.h"
#include "agent/cli/units/bus.h"
#include "agent/lib/designation.h"
#include "agent/lib/text.h"

bool service_is_command_list(const char *property)
{
    return starts_with(property, "Exec") && streq(property + strlen(property) - 2, "Ex");
}

struct service_command service_command(const json_t *service, const char *property, size_t index)
{
    const json_t *row = json_array_get(json_object_get(service, property), index);
    const char *program = json_string_value(json_array_get(row, 0));

    return (struct service_command){property, program ? program : "", json_array_get(row, 1),
                                    json_array_get(row, 2)};
}

bool service_has_flag(const struct service_command *command, const char *flag)
{
    for (size_t i = 0; i < json_array_size(command->flags); i++)
        if (streq(json_string_value(json_array_get(command->flags, i)), flag))
            return true;
    return false;
}

/* "+" and "!" keep root's ids. "!!" does so only on kernels that are too old for Paddock. */
static bool runs_as_root(const json_t *service, const struct service_command *command)
{
    return service_has_flag(command, "privileged") || service_has_flag(command, "no-setuid") ||
           (json_is_true(json_object_get(service, "PermissionsStartOnly")) &&
            !streq(command->property, "ExecStartEx"));
}

bool service_is_unconfined(const json_t *service, const struct service_command *command)
{
    return !runs_as_root(service, command) && !designation_is_paddock_shell(command->program) &&
           !streq(command->program, "paddock-sh");
}

const char *service_first_unconfined(const json_t *service, const char *property)
{
    const char *name;
    json_t *rows;

    json_object_foreach ((json_t *)service, name, rows) {
        if (!service_is_command_list(name) || (property && !streq(name, property)))
            continue;
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const struct service_command command = service_command(service, name, i);

            if (service_is_unconfined(service, &command))
                return command.program;
        }
    }
    return NULL;
}

char *service_name(const json_t *service)
{
    return service_replace(cli_text(service, "Id"), BUS_ANY_INSTANCE, "");
}

struct account *service_find_account(const char *user)
{
    CLEANUP(freep) char *unknown = NULL;
    struct account *account = NULL;
    char *end;
    uid_t uid = strtoul(user, &end, 10);

    return *user && account_find(*end ? user : NULL, uid, &account, &unknown) == 0 ? account : NULL;
}

char *service_replace(const char *text, const char *old, const char *new)
{
    char *copy = NULL;
    size_t size;
    FILE *out = must(open_memstream(&copy, &size));

    for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
        fprintf(out, "%.*s%s", (int)(found - text), text, new);
    fputs(text, out);
    return must(fclose(out) == 0 ? copy : NULL);
}

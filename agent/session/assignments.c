#include "agent/session/assignments.h"

#include "agent/lib/environment.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"

#define AGENT_VARIABLE "SSH_AUTH_SOCK"

static bool is_credential(const struct settings *settings, const char *name)
{
    struct settings_list list = settings_list(settings, KEY_CREDENTIAL_ENV_VARS);

    for (size_t i = 0; i < list.count; i++)
        if (streq(list.entries[i].value, name))
            return true;
    for (const char *const *removed = settings_removed_variables(settings); *removed; removed++)
        if (streq(*removed, name))
            return true;
    return false;
}

void assignments_add(const struct settings *settings, const struct settings_account *account,
                     struct wire_message *rules)
{
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)settings_json(settings, KEY_ENVIRONMENT), name, value) {
        const char *text = json_string_value(value);
        bool in_home = starts_with(text, "~/");

        if (!is_credential(settings, name))
            wire_add_format(rules, WIRE_VARIABLE, "%s=%s%s", name, in_home ? account->home : "",
                            text + in_home);
    }
    if (settings_list(settings, KEY_SSH_KEYS).count > 0)
        environment_set(rules, AGENT_VARIABLE, SANDBOX_FILES_DIR "/" SSH_AGENT_SOCKET);
}

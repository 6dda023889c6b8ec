#include "agent/planner/environment.h"

#include "agent/lib/join.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/base/filter.h"

#include <fcntl.h>

/* .git/config is read-only, so `git push -u` cannot note the upstream. */
static const char git_config[] = "[push]\n\tdefault = current\n"
                                 "[include]\n\tpath = /etc/gitconfig\n";

int furnishings_build_base(int state, const struct settings *settings, struct base_options options,
                           struct base **base, char **error)
{
    CLEANUP(freep) char *hosts = egress_hosts();
    const struct base_file files[] = {
        {"resolv.conf", egress_resolv_conf()}, {"hosts", hosts}, {"gitconfig", git_config}, {NULL}};

    if (!hosts)
        return text_fail(error, -ENOMEM, "out of memory");
    options.bwrap = settings_string(settings, KEY_BWRAP_PATH);
    options.allow_host_proc = settings_bool(settings, KEY_ENABLE_WEAKER_NESTED_SANDBOX);
    options.files = files;
    return base_build(state, &options, base, error);
}

unsigned furnishings_filter_flags(const struct settings *settings)
{
    return (settings_bool(settings, KEY_ALLOW_NESTED_USER_NAMESPACES) ? FILTER_ALLOW_NESTING : 0) |
           (settings_bool(settings, KEY_BLOCK_UNIX_SOCKETS) ? FILTER_BLOCK_UNIX : 0);
}

/*
 * Landlock forbids mounting, which a nested sandbox needs. A rule on /dev/log itself holds for the
 * host's name of that socket too.
 */
void furnishings_add_socket_paths(struct wire_message *answer, const struct settings *settings,
                                  const char *const *paths)
{
    static const char *const own[] = {"/tmp",     "/var/tmp",      "/run", "/dev",
                                      "/dev/log", SSSD_SOCKET_DIR, NULL};

    if (!paths || settings_bool(settings, KEY_ALLOW_NESTED_USER_NAMESPACES) || !join_has_landlock())
        return;
    wire_add_all(answer, WIRE_SOCKET_PATH, own);
    wire_add_all(answer, WIRE_SOCKET_PATH, paths);
}

void furnishings_set_variable(struct wire_message *rules, const char *name, const char *value)
{
    CLEANUP(freep) char *entry = text_format("%s=%s", name, value);

    if (!entry)
        rules->error = -ENOMEM;
    wire_add(rules, WIRE_VARIABLE, entry);
}

const char **furnishings_secret_names(const struct settings *settings)
{
    const char *const *removed = settings_removed_variables(settings);
    struct settings_list list = settings_list(settings, KEY_CREDENTIAL_ENV_VARS);
    size_t count = 0;

    while (removed[count])
        count++;

    const char **names = calloc(count + list.count + 1, sizeof(*names));
    if (!names)
        return NULL;
    memcpy(names, removed, count * sizeof(*names));
    for (size_t i = 0; i < list.count; i++)
        if (settings_entry_is_masked(&list.entries[i]))
            names[count++] = list.entries[i].value;
    return names;
}

int furnishings_share_files(const struct base *base, struct egress *egress, char **error)
{
    CLEANUP(closep)
    int folder = openat(base->root, &BASE_FILES_DIR[1], O_PATH | O_NOFOLLOW | O_CLOEXEC);
    int result = folder < 0 ? -errno : egress_set_files(egress, folder, BASE_FILES_DIR, base->uid);

    if (result < 0)
        return text_fail(error, result, "cannot open the sandbox's " BASE_FILES_DIR ": %s",
                         strerror(-result));
    return 0;
}

int furnishings_add_masks(struct wire_message *rules, struct egress *egress,
                          const char *const *caller, char **error)
{
    json_auto_t *changes = NULL;
    int result = egress_mask_environment(egress, caller, &changes, error);

    for (size_t i = 0; i < json_array_size(changes); i++) {
        const char *change = json_string_value(json_array_get(changes, i));

        wire_add(rules, strchr(change, '=') ? WIRE_VARIABLE : WIRE_UNSET, change);
    }
    return result;
}

void furnishings_add_variables(struct wire_message *rules, uid_t uid,
                               const struct settings *settings, bool confined)
{
    CLEANUP(freep) const char **secrets = furnishings_secret_names(settings);
    char runtime[32];

    if (secrets)
        wire_add_all(rules, WIRE_UNSET, secrets);
    else
        rules->error = -ENOMEM;
    furnishings_set_variable(rules, "PADDOCK_CONFINED", confined ? "yes" : "no");
    if (!confined)
        return;
    snprintf(runtime, sizeof(runtime), BASE_RUNTIME_DIR_FORMAT, uid);
    furnishings_set_variable(rules, "XDG_RUNTIME_DIR", runtime);
    furnishings_set_variable(rules, "TMPDIR", "/tmp");
    furnishings_set_variable(rules, "GIT_CONFIG_SYSTEM", BASE_FILES_DIR "/gitconfig");
    wire_add_all(rules, WIRE_VARIABLE, egress_environment());
}

#include "agent/planner/masking/masking.h"

#include "agent/lib/environment.h"
#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "agent/planner/masking/authority.h"
#include "agent/planner/masking/secrets.h"
#include "agent/planner/masking/supply.h"
#include "agent/root/network/egress.h"
#include "agent/root/network/state.h"

#include <fcntl.h>

static const enum key credential_keys[] = {KEY_CREDENTIAL_ENV_VARS, KEY_CREDENTIAL_FILES};

static const char *field_of(const struct settings_entry *entry, const char *name)
{
    return member_text(entry->json, name);
}

/* A value stays with the entry that it came from: no weaker entry of that name can redirect it. */
static char *origin_of(const struct settings_entry *entry)
{
    const char *file = field_of(entry, "valueFile");

    return text_format("%s\n%s\n%s", scope_name(entry->scope), entry->value, file ? file : "");
}

/* The strongest masked entry with this value, or with any if that is NULL. */
static const struct settings_entry *find_in(const struct settings *settings, enum key key,
                                            const char *value)
{
    struct settings_list list = settings_list(settings, key);

    for (size_t i = 0; i < list.count; i++)
        if (settings_entry_is_masked(&list.entries[i]) &&
            (!value || streq(list.entries[i].value, value)))
            return &list.entries[i];
    return NULL;
}

static const struct settings_entry *find_entry(const struct egress *egress, enum key key,
                                               const char *value)
{
    const struct settings_entry *entry = NULL;

    for (size_t i = 0; i < egress->n_settings && !entry; i++)
        entry = find_in(egress->settings[i], key, value);
    return entry;
}

static const struct settings_entry *entry_for(const struct egress *egress, const char *origin)
{
    const char *start = strchr(origin, '\n') + 1;
    CLEANUP(freep) char *value = strndup(start, (size_t)(strrchr(origin, '\n') - start));

    for (size_t i = 0; value && i < COUNT(credential_keys); i++) {
        const struct settings_entry *entry = find_entry(egress, credential_keys[i], value);
        CLEANUP(freep) char *current = entry ? origin_of(entry) : NULL;

        if (current && streq(current, origin))
            return entry;
    }
    return NULL;
}

json_t *masking_describe(const struct egress *egress)
{
    json_t *described = json_array(), *secret;
    size_t i;

    json_array_foreach (egress->secrets, i, secret) {
        const struct settings_entry *entry = entry_for(egress, member_text(secret, "origin"));

        if (!entry || secrets_is_withdrawn(secret))
            continue;
        json_array_append_new(described,
                              json_pack("{s:O, s:O, s:O, s:O*, s:O, s:O*}", "name",
                                        json_object_get(secret, "name"), "real",
                                        json_object_get(secret, "real"), "placeholder",
                                        json_object_get(secret, "placeholder"), "former",
                                        json_object_get(secret, "former"), "hosts",
                                        json_object_get(entry->json, "injectHosts"), "into",
                                        json_object_get(entry->json, "injectInto")));
    }
    return described;
}

static bool masks_anything(const struct egress *egress)
{
    return find_entry(egress, KEY_CREDENTIAL_ENV_VARS, NULL) ||
           find_entry(egress, KEY_CREDENTIAL_FILES, NULL);
}

int masking_prepare(struct egress *egress, char **error)
{
    json_auto_t *tls = NULL;

    egress->trust_is_current = false;
    if (!masks_anything(egress))
        return 0;

    /* With no state folder, an own CA would be new each time. The rules never change there. */
    int result = egress->state_fd < 0 && egress->trust.tls
                     ? 0
                     : authority_describe(egress->state_fd, egress->account, egress->settings[0],
                                          &tls, error);
    if (result < 0)
        return result;
    result = tls ? trust_update(&egress->trust, tls) : 0;
    if (result < 0)
        return text_fail(error, result, "cannot copy the host's CAs for masked credentials: %s",
                         strerror(-result));
    egress->trust_is_current = true;
    return 0;
}

int egress_set_files(struct egress *egress, int folder_fd, const char *path, uid_t owner)
{
    struct trust *trust = &egress->trust;

    trust->owner = owner;
    trust->path = strdup(path);
    trust->stand_ins = json_object();
    trust->folder_fd = fcntl(folder_fd, F_DUPFD_CLOEXEC, 0);
    return trust->folder_fd < 0 ? -errno : trust->path && trust->stand_ins ? 0 : -ENOMEM;
}

static int announce(struct egress *egress, char **error)
{
    CLEANUP(closep) int fd = state_write(egress->state_fd, STATE_SECRETS, egress->secrets);
    /* Also if they could not be stored, or the worker would go on with a withdrawn value. */
    int result = egress->rules_fd < 0 ? 0 : egress_publish(egress);

    if (fd < 0)
        result = fd;
    return result < 0
               ? text_fail(error, result, "cannot store a masked credential: %s", strerror(-result))
               : 0;
}

/* Sets *masked, which the caller frees, unless the credential is absent or has to be hidden. */
static int mask(struct egress *egress, const struct settings_entry *entry, const char *name,
                const char *own_text, char **masked, bool *changed, char **error)
{
    const char *file = field_of(entry, "valueFile");
    CLEANUP(freep) char *origin = origin_of(entry);
    CLEANUP(freep) char *shown = text_escape(name);
    CLEANUP(freep) char *text = NULL;
    int result;

    if (!file && (!own_text || !*own_text))
        return 0;
    if (!origin || !shown || (!file && !(text = strdup(own_text))))
        return text_fail(error, -ENOMEM, "out of memory");

    const struct secrets_source source = {origin, shown, field_of(entry, "extract"), file != NULL};
    if (file)
        result = supply_read(egress->secrets, &source, file,
                             geteuid() == 0 ? egress->account : NULL, &text, changed, error);
    else
        result = secrets_mask(egress->secrets, &source, text, changed, error);
    if (result == 0) {
        *masked = take_ptr(&text);
        return 0;
    }
    if (text)
        explicit_bzero(text, strlen(text));
    if (result != -ENODATA)
        return result;
    fprintf(stderr, "paddock: %s: %s\n", egress->account, *error ? *error : "out of memory");
    free(take_ptr(error));
    return 0;
}

/* What an editor puts around a file's text is no part of a variable's value. */
static const char *trim(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && strchr("\r\n", text[length - 1]))
        text[--length] = '\0';
    return starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
}

static int mask_variables(struct egress *egress, const char *const *environment, json_t *changes,
                          bool *changed, char **error)
{
    struct settings_list list = settings_list(egress->settings[0], KEY_CREDENTIAL_ENV_VARS);

    for (const struct settings_entry *entry = list.entries; entry < list.entries + list.count;
         entry++) {
        const char *name = entry->value;
        CLEANUP(freep) char *masked = NULL;

        if (entry != find_entry(egress, KEY_CREDENTIAL_ENV_VARS, name))
            continue;

        int result =
            mask(egress, entry, name, environment_get(environment, name), &masked, changed, error);
        if (result < 0)
            return result;

        json_t *change = masked ? json_sprintf("%s=%s", name, trim(masked)) : NULL;
        if (json_array_append_new(changes, change ? change : json_string(name)) < 0)
            return text_fail(error, -ENOMEM, "out of memory");
    }
    return 0;
}

int egress_mask_environment(struct egress *egress, const char *const *environment, json_t **changes,
                            char **error)
{
    json_auto_t *made = json_array();
    CLEANUP(freep) char *later_error = NULL;
    bool changed = false;
    int result = 0;

    if (!made || egress->rules_fd < 0)
        return text_fail(error, -ENOMEM, "the network rules could not be applied");
    if (masks_anything(egress)) {
        changed = !egress->trust_is_current;
        if (changed)
            result = masking_prepare(egress, error);
        if (result == 0)
            result = mask_variables(egress, environment, made, &changed, error);
        if (result == 0 &&
            trust_add_variables(&egress->trust, environment_get(environment, "JAVA_TOOL_OPTIONS"),
                                made) < 0)
            result = text_fail(error, -ENOMEM, "out of memory");
    }

    int stored = changed ? announce(egress, result < 0 ? &later_error : error) : 0;
    if (result < 0 || stored < 0)
        return result < 0 ? result : stored;
    *changes = json_incref(made);
    return 0;
}

/* Gives the masked text, which the caller frees, or NULL. The worker knows of it by then. */
static char *mask_and_announce(struct egress *egress, const struct settings_entry *entry,
                               const char *name, const char *own_text, bool logs_failure)
{
    CLEANUP(freep) char *masked = NULL, *error = NULL, *later_error = NULL;
    bool changed = false;
    int result = mask(egress, entry, name, own_text, &masked, &changed, &error);

    if (result < 0 && (logs_failure || changed))
        fprintf(stderr, "paddock: %s: %s\n", egress->account, error ? error : "out of memory");
    if (changed && announce(egress, &later_error) < 0) {
        fprintf(stderr, "paddock: %s: %s\n", egress->account,
                later_error ? later_error : "out of memory");
        return NULL;
    }
    return take_ptr(&masked);
}

const char *egress_mask_file(struct egress *egress, const struct settings *settings,
                             const char *pattern, const char *path, const char *content)
{
    const struct settings_entry *entry = find_in(settings, KEY_CREDENTIAL_FILES, pattern);
    CLEANUP(freep)
    char *masked = entry ? mask_and_announce(egress, entry, path, content, true) : NULL;

    return masked ? trust_write_stand_in(&egress->trust, path, masked) : NULL;
}

static void refresh(struct egress *egress, const struct settings_entry *entry)
{
    const char *file = field_of(entry, "valueFile");
    CLEANUP(freep) char *origin = origin_of(entry);
    const char *outdated = origin ? supply_find_outdated(egress->secrets, origin, file) : NULL;
    CLEANUP(freep) char *name = outdated ? strdup(outdated) : NULL;
    CLEANUP(freep) char *masked = name ? mask_and_announce(egress, entry, name, NULL, false) : NULL;

    if (masked && entry->origin == KEY_CREDENTIAL_FILES)
        trust_write_stand_in(&egress->trust, name, masked);
}

void egress_refresh_secrets(struct egress *egress)
{
    if (!egress || egress->retired || egress->n_settings == 0)
        return;

    /* A failure to publish drops the egress's own reference. */
    CLEANUP(settings_unrefp) struct settings *settings = settings_ref(egress->settings[0]);
    for (size_t i = 0; i < COUNT(credential_keys); i++) {
        struct settings_list list = settings_list(settings, credential_keys[i]);

        for (size_t j = 0; j < list.count; j++)
            if (field_of(&list.entries[j], "valueFile") &&
                &list.entries[j] == find_in(settings, credential_keys[i], list.entries[j].value))
                refresh(egress, &list.entries[j]);
    }
}

int egress_check_value_file(const json_t *record, char **error)
{
    const char *file = member_text(record, "valueFile");
    const struct secrets_source source = {"", "the credential", member_text(record, "extract"),
                                          true};
    json_auto_t *secrets = json_array();
    CLEANUP(freep) char *masked = NULL;
    bool changed = false;

    return file ? supply_read(secrets, &source, file, NULL, &masked, &changed, error) : 0;
}

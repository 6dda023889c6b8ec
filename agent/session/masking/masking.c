#include "agent/session/masking/masking.h"

#include "agent/lib/environment.h"
#include "agent/lib/member.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/session/files/views.h"
#include "agent/session/masking/authority.h"
#include "agent/session/masking/secrets.h"
#include "agent/session/masking/store.h"
#include "agent/session/masking/supply.h"
#include "agent/session/masking/trust_variables.h"
#include "managed/network_rules.h"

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

static const struct settings_entry *find_entry(const struct proxy_config *config, enum key key,
                                               const char *value)
{
    const struct settings_entry *entry = NULL;

    for (size_t i = 0; i < config->n_settings && !entry; i++)
        entry = find_in(config->settings[i], key, value);
    return entry;
}

static const struct settings_entry *entry_for(const struct proxy_config *config, const char *origin)
{
    const char *start = strchr(origin, '\n') + 1;
    CLEANUP(freep) char *value = strndup(start, (size_t)(strrchr(origin, '\n') - start));

    for (size_t i = 0; value && i < COUNT(credential_keys); i++) {
        const struct settings_entry *entry = find_entry(config, credential_keys[i], value);
        CLEANUP(freep) char *current = entry ? origin_of(entry) : NULL;

        if (current && streq(current, origin))
            return entry;
    }
    return NULL;
}

static bool is_masked_variable(const struct proxy_config *config, const char *name)
{
    return find_entry(config, KEY_CREDENTIAL_ENV_VARS, name) != NULL;
}

static void describe_aws_pair(const struct proxy_config *config, const char *id, const char *key,
                              json_t *described)
{
    json_t *secret;
    size_t i;

    if (!is_masked_variable(config, id) || !is_masked_variable(config, key))
        return;
    json_array_foreach (described, i, secret) {
        if (streq(member_text(secret, "name"), id))
            json_object_set_new(secret, "aws",
                                json_pack("{s:s, s:O*}", "secret", key, "sigv4",
                                          settings_json(config->settings[0], KEY_SIGV4)));
        if (streq(member_text(secret, "name"), key))
            json_object_set_new(secret, "into", json_array());
    }
}

static void describe_aws(const struct proxy_config *config, json_t *described)
{
    struct settings_list pairs = config->n_settings > 0
                                     ? settings_list(config->settings[0], KEY_AWS_PAIRS)
                                     : (struct settings_list){0};

    describe_aws_pair(config, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", described);
    for (size_t i = 0; i < pairs.count; i++)
        describe_aws_pair(config, pairs.entries[i].value,
                          field_of(&pairs.entries[i], "secretAccessKeyVar"), described);
}

/* A host often stores a body and hands it back, so a body gets a value only if the entry says so.
 */
static json_t *parts_of(const struct settings_entry *entry)
{
    json_t *parts = json_object_get(entry->json, "injectInto");

    return parts ? json_incref(parts) : json_pack("[s]", "headers");
}

json_t *masking_describe(const struct proxy_config *config)
{
    json_t *described = json_array(), *secret;
    size_t i;

    json_array_foreach (config->secrets, i, secret) {
        const struct settings_entry *entry = entry_for(config, member_text(secret, "origin"));

        if (!entry || secrets_is_withdrawn(secret))
            continue;
        json_array_append_new(described, json_pack("{s:O, s:O, s:O, s:O*, s:O, s:o}", "name",
                                                   json_object_get(secret, "name"), "real",
                                                   json_object_get(secret, "real"), "placeholder",
                                                   json_object_get(secret, "placeholder"), "former",
                                                   json_object_get(secret, "former"), "hosts",
                                                   json_object_get(entry->json, "injectHosts"),
                                                   "into", parts_of(entry)));
    }
    describe_aws(config, described);
    return described;
}

/* Whether the proxy may terminate TLS. */
static bool needs_authority(const struct proxy_config *config)
{
    CLEANUP(rules_freep) struct rules *rules = NULL;

    if (json_array_size(json_object_get(config->document, "requests")) > 0 &&
        (rules_new(config->document, &rules) < 0 || rules_read_requests(rules)))
        return true;
    return find_entry(config, KEY_CREDENTIAL_ENV_VARS, NULL) ||
           find_entry(config, KEY_CREDENTIAL_FILES, NULL);
}

int masking_prepare(struct proxy_config *config, char **error)
{
    json_auto_t *tls = NULL;

    config->trust_is_current = false;
    config->needs_trust = needs_authority(config);
    json_decref(take_ptr(&config->extra_cas));
    if (!config->needs_trust) {
        config->extra_cas = config->n_settings > 0 ? authority_describe_extra(config) : NULL;
        return 0;
    }

    int result = authority_describe(config, &tls, error);
    if (result < 0)
        return result;
    result = trust_update(&config->trust, tls);
    if (result < 0)
        return text_fail(error, result, "cannot copy the host's CAs for masked credentials: %m");
    config->trust_is_current = true;
    return 0;
}

static int announce(struct proxy_config *config, char **error)
{
    int stored = store_json(STORE_SECRETS, config->secrets);
    /* Also if they could not be stored, or the proxy would go on with a withdrawn value. */
    int result = config->n_settings == 0 ? 0 : config->publish(config, error);

    return result == 0 && stored < 0
               ? text_fail(error, stored, "cannot store a masked credential: %m")
               : result;
}

/* `paddock run` has only its caller's rights, and does without the values that root keeps. */
static bool is_out_of_reach(const struct proxy_config *config, const struct settings_entry *entry,
                            int result)
{
    return !config->is_managed && entry->scope == SCOPE_MANAGED &&
           (result == -EACCES || result == -ENOENT);
}

/* Sets *masked, which the caller frees, unless the credential is absent or has to be hidden. */
static int mask(struct proxy_config *config, const struct settings_entry *entry, const char *name,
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

    const struct secrets_source source = secrets_source_of(entry->json, origin, shown);
    if (file)
        result =
            supply_read(config->secrets, &source, file, config->is_managed, &text, changed, error);
    else
        result = secrets_mask(config->secrets, &source, text, changed, error);
    if (result == 0) {
        *masked = take_ptr(&text);
        return 0;
    }
    if (text)
        explicit_bzero(text, strlen(text));
    if (result == -ENODATA)
        fprintf(stderr, "paddock: %s: %s\n", config->account, *error ? *error : "out of memory");
    else if (!is_out_of_reach(config, entry, result))
        return result;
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

static int mask_variables(struct proxy_config *config, const char *const *environment,
                          struct wire_message *rules, bool *changed, char **error)
{
    struct settings_list list = settings_list(config->settings[0], KEY_CREDENTIAL_ENV_VARS);

    for (const struct settings_entry *entry = list.entries; entry < list.entries + list.count;
         entry++) {
        const char *name = entry->value;
        CLEANUP(freep) char *masked = NULL;

        if (entry != find_entry(config, KEY_CREDENTIAL_ENV_VARS, name))
            continue;

        int result =
            mask(config, entry, name, environment_get(environment, name), &masked, changed, error);
        if (result < 0)
            return result;

        if (masked)
            environment_set(rules, name, trim(masked));
    }
    return 0;
}

void masking_remove_variables(const struct settings *settings, struct wire_message *rules)
{
    struct settings_list list = settings_list(settings, KEY_CREDENTIAL_ENV_VARS);

    wire_add_all(rules, WIRE_UNSET, settings_removed_variables(settings));
    for (size_t i = 0; i < list.count; i++)
        wire_add(rules, WIRE_UNSET,
                 settings_entry_is_masked(&list.entries[i]) ? list.entries[i].value : NULL);
}

int masking_add_variables(struct proxy_config *config, const char *const *environment,
                          struct wire_message *rules, char **error)
{
    CLEANUP(freep) char *later_error = NULL;
    bool changed = !config->trust_is_current;
    int result = 0, stored = 0;

    if (config->n_settings == 0)
        return text_fail(error, -EIO, "the network rules could not be applied");
    if (!config->needs_trust)
        return 0;
    if (changed)
        result = masking_prepare(config, error);
    if (result == 0)
        result = mask_variables(config, environment, rules, &changed, error);
    trust_add_variables(environment_get(environment, "JAVA_TOOL_OPTIONS"), rules);
    if (changed)
        stored = announce(config, result < 0 ? &later_error : error);
    return result < 0 ? result : stored;
}

/* Gives the masked text, which the caller frees; NULL to hide it; or an empty one to refuse. */
static char *mask_and_announce(struct proxy_config *config, const struct settings_entry *entry,
                               const char *name, const char *own_text, bool logs_failure)
{
    CLEANUP(freep) char *masked = NULL, *error = NULL, *later_error = NULL;
    bool changed = false;
    int result = mask(config, entry, name, own_text, &masked, &changed, &error);

    if (result < 0 && (logs_failure || changed))
        fprintf(stderr, "paddock: %s: %s\n", config->account, error ? error : "out of memory");
    if (changed && announce(config, &later_error) < 0) {
        fprintf(stderr, "paddock: %s: %s\n", config->account,
                later_error ? later_error : "out of memory");
        return NULL;
    }
    return result == -ENOMSG ? copy_text("") : take_ptr(&masked);
}

const char *masking_mask_file(struct proxy_config *config, const struct settings *settings,
                              const char *pattern, const char *path, const char *content)
{
    const struct settings_entry *entry = find_in(settings, KEY_CREDENTIAL_FILES, pattern);
    CLEANUP(freep)
    char *masked = entry ? mask_and_announce(config, entry, path, content, true) : NULL;

    if (masked && !*masked)
        return VIEWS_MASK_REFUSED;
    return masked ? trust_write_stand_in(&config->trust, path, masked) : NULL;
}

static void refresh(struct proxy_config *config, const struct settings_entry *entry)
{
    const char *file = field_of(entry, "valueFile");
    CLEANUP(freep) char *origin = origin_of(entry);
    const char *outdated = origin ? supply_find_outdated(config->secrets, origin, file) : NULL;
    CLEANUP(freep) char *name = outdated ? strdup(outdated) : NULL;
    CLEANUP(freep) char *masked = name ? mask_and_announce(config, entry, name, NULL, false) : NULL;

    if (masked && *masked && entry->origin == KEY_CREDENTIAL_FILES)
        trust_write_stand_in(&config->trust, name, masked);
}

void masking_refresh(struct proxy_config *config)
{
    if (config->n_settings == 0)
        return;

    /* A failure to publish drops the config's own reference. */
    CLEANUP(settings_unrefp) struct settings *settings = settings_ref(config->settings[0]);
    for (size_t i = 0; i < COUNT(credential_keys); i++) {
        struct settings_list list = settings_list(settings, credential_keys[i]);

        for (size_t j = 0; j < list.count; j++)
            if (field_of(&list.entries[j], "valueFile") &&
                &list.entries[j] == find_in(settings, credential_keys[i], list.entries[j].value))
                refresh(config, &list.entries[j]);
    }
}

int masking_check_value_file(const json_t *record, char **error)
{
    const char *file = member_text(record, "valueFile");
    const struct secrets_source source = secrets_source_of(record, "", "the credential");
    json_auto_t *secrets = json_array();
    CLEANUP(freep) char *masked = NULL;
    bool changed = false;

    return file ? supply_read(secrets, &source, file, false, &masked, &changed, error) : 0;
}

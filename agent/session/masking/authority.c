#include "agent/session/masking/authority.h"

#include "agent/lib/certificate.h"
#include "agent/lib/member.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/session/masking/store.h"

#define KEY "sandbox.network.tlsTerminate"

/* Adds a file to the text that is the member `name`. */
static int append_file(json_t *tls, const char *name, const json_t *path, bool is_secret,
                       char **error)
{
    const char *before = member_text(tls, name);
    CLEANUP(wipep) char *text = NULL;
    int result = store_read_supply(json_string_value(path), is_secret, &text, error);

    if (result < 0)
        return result;
    if (!strstr(text, "-----BEGIN ") ||
        json_object_set_new(tls, name, json_sprintf("%s%s\n", before ? before : "", text)) < 0)
        return text_fail(error, -EINVAL, "%s is not in PEM format", json_string_value(path));
    return 0;
}

static int add_named_authority(json_t *tls, const json_t *certificate, const json_t *key,
                               char **error)
{
    CLEANUP(certificate_authority_clear) struct certificate_authority authority = {0};

    if (!certificate || !key)
        return text_fail(error, -EINVAL, KEY " needs both caCertPath and caKeyPath, or neither");

    int result = append_file(tls, "authority", certificate, false, error);
    if (result == 0)
        result = append_file(tls, "authority", key, true, error);
    if (result == 0 && certificate_authority_read(member_text(tls, "authority"), &authority) < 0)
        return text_fail(error, -EINVAL, "%s and %s are not a CA's certificate and its plain key",
                         json_string_value(certificate), json_string_value(key));
    return result;
}

/* It lasts as long as the sandbox, whose programs go on trusting it when the daemon restarts. */
static int add_own_authority(json_t *tls, struct proxy_config *config, char **error)
{
    if (!config->own_authority && !(config->own_authority = store_load(STORE_AUTHORITY))) {
        CLEANUP(freep) char *name = text_format("Paddock CA for %.40s", config->account);
        CLEANUP(wipep) char *pem = certificate_authority_make(name);
        json_auto_t *made = json_pack("{s:s}", "authority", pem);
        int result = made ? store_json(STORE_AUTHORITY, made) : -ENOMEM;

        if (result < 0)
            return text_fail(error, result, "cannot make a CA for masked credentials: %m");
        config->own_authority = json_incref(made);
    }
    return json_object_update(tls, config->own_authority) < 0
               ? text_fail(error, -EBADMSG, "the CA for masked credentials is damaged")
               : 0;
}

static bool is_closed(const json_t *path)
{
    return path && access(json_string_value(path), R_OK) < 0 && errno == EACCES;
}

/* Otherwise the account could have root read a key, or send a secret to a server of its own. */
static int check_may_name_files(const struct proxy_config *config, char **error)
{
    const struct settings_entry *entry =
        settings_list(config->settings[0], KEY_TLS_TERMINATE).entries;

    if (config->is_managed && entry->scope != SCOPE_MANAGED)
        return text_fail(error, -EPERM, "%s: only the managed policy can name files in " KEY,
                         entry->source);
    return 0;
}

static int add_extra(json_t *tls, const struct proxy_config *config, char **error)
{
    const json_t *record = settings_json(config->settings[0], KEY_TLS_TERMINATE);
    const json_t *extra = json_object_get(record, "extraCaCertPaths");
    int result = extra ? check_may_name_files(config, error) : 0;

    for (size_t i = 0; result == 0 && i < json_array_size(extra); i++)
        result = append_file(tls, "extra", json_array_get(extra, i), false, error);
    return result;
}

json_t *authority_describe_extra(const struct proxy_config *config)
{
    CLEANUP(freep) char *error = NULL;
    json_auto_t *made = json_object();

    if (add_extra(made, config, &error) < 0)
        fprintf(stderr, "paddock: %s: %s\n", config->account, error ? error : "out of memory");
    return json_object_size(made) > 0 ? json_incref(made) : NULL;
}

int authority_describe(struct proxy_config *config, json_t **tls, char **error)
{
    const struct settings *settings = config->settings[0];
    const json_t *record = settings_json(settings, KEY_TLS_TERMINATE);
    const json_t *certificate = json_object_get(record, "caCertPath");
    const json_t *key = json_object_get(record, "caKeyPath");
    json_auto_t *made = json_pack("{s:O*}", "exclude", json_object_get(record, "excludeDomains"));
    int result = certificate || key ? check_may_name_files(config, error) : 0;

    if (result < 0)
        return result;

    /* The caller of `paddock run` cannot read a key of root's, and needs no other CA than its own.
     */
    bool is_named = (certificate || key) && (config->is_managed || !is_closed(key));
    result = is_named ? add_named_authority(made, certificate, key, error)
                      : add_own_authority(made, config, error);
    if (result == 0)
        result = add_extra(made, config, error);
    if (result == 0)
        *tls = json_incref(made);
    return result;
}

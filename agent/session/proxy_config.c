#include "agent/session/proxy_config.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "agent/session/link.h"
#include "agent/session/masking/masking.h"
#include "agent/session/masking/store.h"
#include "managed/domain.h"
#include "managed/network_describe.h"

struct proxy_config *proxy_config_new(const char *account, bool is_managed)
{
    struct proxy_config *config = allocate(1, sizeof(*config));

    *config = (struct proxy_config){account, is_managed, .secrets = store_load(STORE_SECRETS),
                                    .publish = proxy_config_publish};
    if (!config->secrets)
        config->secrets = json_array();
    return config;
}

static void forget_settings(struct proxy_config *config)
{
    for (size_t i = 0; i < config->n_settings; i++)
        settings_unref(config->settings[i]);
    free(take_ptr(&config->settings));
    config->n_settings = 0;
}

void proxy_config_free(struct proxy_config *config)
{
    if (!config)
        return;
    forget_settings(config);
    json_decref(config->document);
    json_decref(config->secrets);
    json_decref(config->own_authority);
    json_decref(config->extra_cas);
    trust_done(&config->trust);
    free(config);
}

/* A host port's pattern is "*:PORT". */
static void add_ports_and_routes(const json_t *document, struct wire_message *request)
{
    struct in_addr network;
    unsigned bits;
    json_t *entry;
    size_t i;

    json_array_foreach (json_object_get(document, "hostPorts"), i, entry)
        wire_add(request, WIRE_NUMBER, member_text(entry, "pattern") + strlen("*:"));
    json_array_foreach (json_object_get(document, "allow"), i, entry)
        if (domain_pattern_ipv4(member_text(entry, "pattern"), &network, &bits) &&
            ntohl(network.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET)
            wire_add_format(request, FIELD_ROUTE, "%u %u", ntohl(network.s_addr), bits);
}

/* Those of withdrawn values too: they are still nobody else's credential. */
static json_t *list_placeholders(const struct proxy_config *config)
{
    json_t *all = json_array(), *secret;
    size_t i;

    json_array_foreach (config->secrets, i, secret) {
        json_array_append(all, json_object_get(secret, "placeholder"));
        json_array_extend(all, json_object_get(secret, "former"));
    }
    return all;
}

int proxy_config_publish(struct proxy_config *config, char **error)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_NETWORK);
    /* Rules that cannot be written down must not leave the last ones in force. */
    json_auto_t *document = config->document ? json_copy(config->document) : json_object();
    json_t *tls = config->needs_trust ? config->trust.tls : config->extra_cas;
    CLEANUP(wipep) char *text = NULL;
    int result;

    json_object_set_new(document, "secrets", masking_describe(config));
    json_object_set_new(document, "placeholders", list_placeholders(config));
    json_object_set(document, "tls", tls ? tls : json_null());
    text = must(json_dumps(document, JSON_COMPACT));
    if (strlen(text) > WIRE_LENGTH_MAX / 2)
        json_decref(take_ptr(&config->document));
    wire_add(&request, WIRE_TEXT, config->document ? text : "{\"secrets\":[]}");
    wire_add(&request, FIELD_DIGEST,
             config->n_settings > 0 ? settings_digest(config->settings[0]) : "");
    add_ports_and_routes(config->document, &request);
    result = link_ask(&request, NULL, error);
    if (result == 0 && !config->document)
        result = text_fail(
            error, -E2BIG,
            "cannot apply the network rules: they are not UTF-8, or come to more than 8 MiB");
    if (result < 0)
        forget_settings(config);
    return result;
}

int proxy_config_set(struct proxy_config *config, struct settings *const *list, size_t count,
                     char **error)
{
    CLEANUP(freep) char *ignored = NULL;
    struct settings **copy;

    if (count > 0 && count == config->n_settings &&
        memcmp(list, config->settings, count * sizeof(struct settings *)) == 0)
        return 0;
    copy = allocate(count, sizeof(struct settings *));
    for (size_t i = 0; i < count; i++)
        copy[i] = settings_ref(list[i]);
    forget_settings(config);
    config->settings = copy;
    config->n_settings = count;
    json_decref(config->document);
    config->document = describe_rules(list, count);
    /* Running commands need the CA too. A failure is reported to the next one that starts. */
    masking_prepare(config, &ignored);
    return proxy_config_publish(config, error);
}

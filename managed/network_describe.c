#include "managed/network_describe.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "managed/network_rules.h"
#include "managed/request_forms.h"

static const struct {
    const char *name;
    enum key key;
    const char *prefix; /* what makes a pattern of a value */
} lists[] = {
    {"allow", KEY_ALLOWED_DOMAINS, ""},
    {"deny", KEY_DENIED_DOMAINS, ""},
    {"deniedAddresses", KEY_DENIED_RESOLVED_ADDRESSES, ""},
    {"hostPorts", KEY_HOST_PORTS, "*:"},
    {"strip", KEY_STRIP_RESPONSE_HEADERS, ""},
};

void describe_set_text(json_t *object, const char *name, const char *text)
{
    CLEANUP(freep) char *escaped = text ? text_escape(text) : NULL;

    if (escaped)
        json_object_set_new(object, name, json_string(escaped));
}

/* Says where a rule stands, and gives it back. */
static json_t *place(json_t *rule, const struct settings_entry *entry)
{
    json_object_update_new(
        rule, json_pack("{ss si}", "key", key_name(entry->origin), "line", entry->line));
    if (entry->scope == SCOPE_MANAGED)
        json_object_set_new(rule, "managed", json_true());
    describe_set_text(rule, "source", entry->source);
    return rule;
}

/* False if a text is not UTF-8. The document would then lack a rule. */
static bool append_entries(json_t *array, struct settings_list list, const char *prefix)
{
    bool complete = true;

    for (const struct settings_entry *entry = list.entries; entry < list.entries + list.count;
         entry++) {
        json_t *rule = place(json_pack("{s:s+}", "pattern", prefix, entry->value), entry);

        describe_set_text(rule, "rule", entry->written);
        complete &= json_array_append_new(array, rule) == 0;
    }
    return complete;
}

static void append_hosts(json_t *array, const json_t *hosts, const struct settings_entry *entry)
{
    for (size_t i = 0; i < json_array_size(hosts); i++)
        json_array_append_new(array,
                              place(json_pack("{sO}", "pattern", json_array_get(hosts, i)), entry));
}

static bool is_on_whole_hosts(const json_t *rule)
{
    const char *path = json_string_value(json_array_get(json_object_get(rule, "paths"), 0));

    return (!path || !*path) && !json_object_get(rule, "access") &&
           !json_object_get(rule, "methods") && !json_object_get(rule, "mutations") &&
           !json_object_get(rule, "unless");
}

/* The list of denied hosts also stops the addresses that other names resolve to. */
static void append_requests(json_t *document, const struct settings_entry *entry)
{
    json_auto_t *rules = request_forms_read(entry->origin, entry->json);
    json_t *rule;
    size_t i;

    json_array_foreach (rules, i, rule) {
        const char *verdict = member_text(rule, "verdict");
        const json_t *hosts = json_object_get(rule, "hosts");

        if (streq(verdict, "allow") || (streq(verdict, "ask") && entry->scope == SCOPE_MANAGED))
            append_hosts(json_object_get(document, "ruled"), hosts, entry);
        else if (streq(verdict, "deny") && is_on_whole_hosts(rule))
            append_hosts(json_object_get(document, "deny"), hosts, entry);
        json_array_append(json_object_get(document, "requests"), place(rule, entry));
    }
    if (entry->origin == KEY_NETWORK_GIT)
        json_array_append_new(json_object_get(document, "git"),
                              place(request_forms_read_push(entry->json), entry));
    if (settings_entry_is_masked(entry) &&
        !json_is_false(json_object_get(entry->json, "exclusive")))
        append_hosts(json_object_get(document, "exclusive"),
                     json_object_get(entry->json, "injectHosts"), entry);
}

/* Later settings repeat the first one's managed rules. */
static void append_all_requests(json_t *document, const struct settings *settings, bool is_first)
{
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const struct settings_list list = settings_list(settings, key);

        for (size_t i = 0; key_table[key].form.type == TYPE_RECORD && i < list.count; i++)
            if (is_first || list.entries[i].scope != SCOPE_MANAGED)
                append_requests(document, &list.entries[i]);
    }
}

static void append_reasons(json_t *array, const struct settings *settings)
{
    struct settings_list list = settings_list(settings, KEY_DENIED_DOMAIN_REASONS);

    for (size_t i = 0; i < list.count; i++) {
        const json_t *record = list.entries[i].json;
        json_t *rule = json_pack("{s:O}", "pattern", json_object_get(record, "domain"));

        describe_set_text(rule, "reason", member_text(record, "reason"));
        json_array_append_new(array, rule);
    }
}

static json_t *describe_boundary(const struct settings *settings)
{
    bool strict = settings_bool(settings, KEY_STRICT_ALLOWLIST) ||
                  settings_bool(settings, KEY_ALLOW_MANAGED_DOMAINS_ONLY);
    json_t *document =
        json_pack("{s:[], s:[], s:[], s:[], s:[], s:b, s:s*, s:I, s:I}", "allow", "deny",
                  "deniedAddresses", "hostPorts", "reasons", "ask", !strict, "parentProxy",
                  settings_string(settings, KEY_PARENT_PROXY), "httpProxyPort",
                  (json_int_t)settings_integer(settings, KEY_HTTP_PROXY_PORT), "socksProxyPort",
                  (json_int_t)settings_integer(settings, KEY_SOCKS_PROXY_PORT));

    json_object_update_new(document, json_pack("{s[] s[] s[] s[] s[]}", "ruled", "requests", "git",
                                               "exclusive", "strip"));
    if (settings_bool(settings, KEY_ALLOW_PLAINTEXT_INJECT))
        json_object_set_new(document, "plaintext", json_true());
    if (settings_bool(settings, KEY_LEARN))
        json_object_set_new(document, "learn", json_true());
    describe_set_text(document, "contact", settings_string(settings, KEY_CONTACT));
    return document;
}

json_t *describe_rules(struct settings *const *list, size_t count)
{
    json_auto_t *document = count > 0 ? describe_boundary(list[0]) : json_object();

    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < COUNT(lists); j++)
            if (!append_entries(json_object_get(document, lists[j].name),
                                settings_list(list[i], lists[j].key), lists[j].prefix))
                return NULL;
        append_reasons(json_object_get(document, "reasons"), list[i]);
        append_all_requests(document, list[i], i == 0);
    }
    return json_incref(document);
}

json_t *describe_ceiling(struct settings *settings)
{
    json_t *ceiling = describe_rules(&settings, 1);

    json_object_set_new(ceiling, "anyHost",
                        json_boolean(settings_is_unlocked(settings, KEY_ALLOWED_DOMAINS)));
    json_object_set_new(ceiling, "anyPort",
                        json_boolean(settings_is_unlocked(settings, KEY_HOST_PORTS)));
    return ceiling;
}

/* Inside, these name the sandbox's own loopback. */
static bool is_localhost(const struct domain_host *host)
{
    struct in6_addr known[2];

    return domain_known_addresses(host, known) > 1 || streq(host->name, "127.0.0.1") ||
           streq(host->name, "::1");
}

/* The worker's verdict on the addresses that a destination means without a look-up. */
static struct rules_decision decide_known(const struct rules *rules, const struct domain_host *host,
                                          uint16_t port)
{
    struct rules_decision decision = {RULES_ALLOW};
    struct address_set own = {0};
    struct in6_addr known[2];
    size_t count = domain_known_addresses(host, known);

    if (count > 0)
        address_list_own(&own);
    for (size_t i = 0; i < count && (i == 0 || decision.verdict == RULES_DENY); i++)
        decision = rules_decide_address(rules, &known[i], port, &own);
    free(own.items);
    return decision;
}

static struct rules_decision decide(const struct rules *rules, const struct domain_host *host,
                                    uint16_t port)
{
    struct rules_decision decision = rules_decide(rules, host, port);

    if (decision.verdict != RULES_DENY) {
        struct rules_decision dialled = decide_known(rules, host, port);

        if (dialled.verdict == RULES_DENY)
            decision = dialled;
    }
    if (!is_localhost(host) || port == 0)
        return decision;

    struct rules_decision shared = rules_decide_host_port(rules, port);
    if (shared.verdict == RULES_ALLOW || decision.verdict != RULES_ALLOW)
        return shared;
    decision.reason = "it is on the allow list, but only a client that sends it to the proxy "
                      "reaches the host's";
    return decision;
}

json_t *describe_decision(struct rules_decision decision)
{
    json_t *made = json_pack(
        "{s:b, s:s, s:s*}", "allowed", decision.verdict == RULES_ALLOW, "reason",
        decision.reason ? decision.reason : "it is on the allow list", "key", decision.key);

    if (decision.source) {
        describe_set_text(made, "rule", decision.rule);
        describe_set_text(made, "source", decision.source);
        json_object_set_new(made, "line", json_integer(decision.line));
    }
    return made;
}

int egress_explain(struct settings *const *list, size_t count, const char *target, json_t **verdict,
                   char **error)
{
    json_auto_t *document = describe_rules(list, count);
    CLEANUP(rules_freep) struct rules *rules = NULL;
    CLEANUP(freep) char *shown = text_escape(target);
    struct domain_host host;
    uint16_t port;

    if (domain_authority_parse(target, &host, &port) < 0)
        return text_fail(error, -EINVAL,
                         "\"%s\" is not HOST:PORT; write one like example.com:443 or "
                         "[2001:db8::1]:22",
                         shown);

    int result = rules_new(document, &rules);
    if (result < 0)
        return text_fail(error, result, "cannot read the network rules: %m");

    *verdict = describe_decision(decide(rules, &host, port));
    return 0;
}

#include "managed/network_rules.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/member.h"

#define ALLOWED_DOMAINS "sandbox.network.allowedDomains"

enum list {
    LIST_ALLOW,
    LIST_DENY,
    LIST_DENIED_ADDRESSES,
    LIST_DENIED_RANGES, /* the managed ones of those */
    LIST_REASONS,
    LIST_APPROVED,
    LIST_HOST_PORTS,
    LIST_COUNT,
};

static const char *const list_names[LIST_COUNT] = {
    "allow", "deny", "deniedAddresses", "", "reasons", "approved", "hostPorts",
};

struct rules {
    json_t *document;
    struct domain_list *lists[LIST_COUNT];
};

static bool is_managed(const json_t *entry)
{
    return json_is_true(json_object_get(entry, "managed"));
}

static int load_list(struct rules *rules, enum list list)
{
    json_t *entry;
    size_t i;

    json_array_foreach (json_object_get(rules->document, list_names[list]), i, entry) {
        const char *pattern = member_text(entry, "pattern");
        enum list into =
            list == LIST_DENIED_ADDRESSES && is_managed(entry) ? LIST_DENIED_RANGES : list;
        int result = pattern ? domain_list_add(rules->lists[into], pattern, entry) : -EINVAL;

        if (result < 0)
            return result;
    }
    return 0;
}

/* A deny of the ceiling's always counts, and an allow if the list has it. Only an open list may
 * have more. */
static void limit_list(json_t *document, const json_t *ceiling, const char *name, bool is_open,
                       bool allows)
{
    json_t *kept = json_array(), *entry;
    json_auto_t *known = json_object();
    size_t i;

    json_array_foreach (json_object_get(ceiling, name), i, entry) {
        json_object_set(known, member_text(entry, "pattern"), entry);
        if (!allows)
            json_array_append(kept, entry);
    }
    json_array_foreach (json_object_get(document, name), i, entry) {
        json_t *managed = json_object_get(known, member_text(entry, "pattern"));

        if (allows && managed)
            json_array_append(kept, is_open && !is_managed(entry) ? entry : managed);
        else if (is_open && !is_managed(entry))
            json_array_append(kept, entry);
    }
    json_object_set_new(document, name, kept);
}

static void limit(json_t *document, const json_t *ceiling)
{
    static const char *const managed_only[] = {"parentProxy", "httpProxyPort", "socksProxyPort",
                                               "plaintext",   "contact",       "learn"};

    limit_list(document, ceiling, "allow", json_is_true(json_object_get(ceiling, "anyHost")), true);
    limit_list(document, ceiling, "hostPorts", json_is_true(json_object_get(ceiling, "anyPort")),
               true);
    limit_list(document, ceiling, "deny", true, false);
    limit_list(document, ceiling, "deniedAddresses", true, false);
    if (!json_is_true(json_object_get(ceiling, "ask")))
        json_object_del(document, "ask");
    for (size_t i = 0; i < COUNT(managed_only); i++)
        if (json_object_set(document, managed_only[i], json_object_get(ceiling, managed_only[i])) <
            0)
            json_object_del(document, managed_only[i]);
}

int rules_new(json_t *document, struct rules **rules)
{
    CLEANUP(rules_freep) struct rules *made = allocate(1, sizeof(*made));

    if (!document)
        return -EINVAL;
    made->document = json_copy(document);
    if (json_is_object(json_object_get(document, "ceiling")))
        limit(made->document, json_object_get(document, "ceiling"));
    for (size_t i = 0; i < LIST_COUNT; i++)
        made->lists[i] = domain_list_new();
    for (enum list list = 0; list < LIST_COUNT; list++) {
        int result = list == LIST_DENIED_RANGES ? 0 : load_list(made, list);

        if (result < 0)
            return result;
    }
    *rules = take_ptr(&made);
    return 0;
}

void rules_free(struct rules *rules)
{
    if (!rules)
        return;
    for (size_t i = 0; i < LIST_COUNT; i++)
        domain_list_free(rules->lists[i]);
    json_decref(rules->document);
    free(rules);
}

void rules_freep(struct rules **rules)
{
    rules_free(*rules);
}

json_t *rules_get(const struct rules *rules, const char *name)
{
    return json_object_get(rules->document, name);
}

static struct rules_decision by_rule(enum rules_verdict verdict, const struct domain_rule *rule,
                                     const char *reason)
{
    const json_t *entry = rule->data;

    return (struct rules_decision){
        .verdict = verdict,
        .key = member_text(entry, "key"),
        .rule = member_text(entry, "rule") ? member_text(entry, "rule") : rule->text,
        .source = member_text(entry, "source"),
        .line = (unsigned)json_integer_value(json_object_get(entry, "line")),
        .reason = reason,
    };
}

static struct rules_decision decide_unlisted(const struct rules *rules,
                                             const struct domain_host *host, uint16_t port)
{
    const struct domain_rule *approval = domain_list_match(rules->lists[LIST_APPROVED], host, port);
    struct rules_decision decision = {RULES_DENY, ALLOWED_DOMAINS, "unlisted"};

    if (json_is_true(rules_get(rules, "learn")))
        return (struct rules_decision){RULES_ALLOW, RULES_LEARN, RULES_LEARN,
                                       .reason =
                                           "the host is not on the allow list, but learn is on"};
    if (json_is_true(rules_get(rules, "ask"))) {
        if (approval)
            return by_rule(RULES_ALLOW, approval, NULL);
        decision.verdict = RULES_ASK;
        decision.reason = "the host is not on the allow list, so it " RULES_NEEDS_APPROVAL;
    } else if (domain_decide(rules->lists[LIST_ALLOW], NULL, host, 0, NULL) == DOMAIN_ALLOWED) {
        decision.reason = "the host is allowed only on other ports";
    } else {
        decision.reason = "the host is not on the allow list";
    }
    return decision;
}

struct rules_decision rules_decide(const struct rules *rules, const struct domain_host *host,
                                   uint16_t port)
{
    const struct domain_rule *rule;
    struct rules_decision decision;
    enum domain_verdict verdict =
        domain_decide(rules->lists[LIST_ALLOW], rules->lists[LIST_DENY], host, port, &rule);

    if (verdict == DOMAIN_ALLOWED)
        return by_rule(RULES_ALLOW, rule, NULL);
    decision = verdict == DOMAIN_DENIED ? by_rule(RULES_DENY, rule, "the host is on the deny list")
                                        : decide_unlisted(rules, host, port);
    rule = domain_list_match(rules->lists[LIST_REASONS], host, port);
    if (rule && decision.verdict == RULES_DENY && member_text(rule->data, "reason"))
        decision.reason = member_text(rule->data, "reason");
    return decision;
}

struct rules_decision rules_decide_address(const struct rules *rules,
                                           const struct in6_addr *address, uint16_t port,
                                           const struct address_set *own)
{
    struct in6_addr forms[ADDRESS_FORMS_MAX];
    size_t count = address_forms(address, forms);
    const char *class = address_class(address, own);
    const struct domain_rule *listed =
        domain_list_match_literal(rules->lists[LIST_ALLOW], address, port);
    /* The policy may take one address out of a range that it denies itself. */
    const struct domain_rule *(*match_managed)(const struct domain_list *, const struct in6_addr *,
                                               uint16_t) =
        listed && is_managed(listed->data) ? domain_list_match_literal : domain_list_match_address;

    for (size_t i = 0; i < count; i++) {
        const struct domain_rule *rule =
            domain_list_match_address(rules->lists[LIST_DENIED_ADDRESSES], &forms[i], port);

        if (!rule)
            rule = match_managed(rules->lists[LIST_DENIED_RANGES], &forms[i], port);
        if (!rule)
            rule = domain_list_match_address(rules->lists[LIST_DENY], &forms[i], port);
        if (rule)
            return by_rule(RULES_DENY, rule, "its address is denied");
    }
    if (class && !listed)
        return (struct rules_decision){
            RULES_DENY, ALLOWED_DOMAINS, class,
            .reason = "its address is this machine's or a special one, and is not itself listed"};
    return (struct rules_decision){RULES_ALLOW};
}

struct rules_decision rules_decide_host_port(const struct rules *rules, uint16_t port)
{
    const struct domain_host any = {"localhost"};
    const struct domain_rule *rule = domain_list_match(rules->lists[LIST_HOST_PORTS], &any, port);

    if (rule)
        return by_rule(RULES_ALLOW, rule, NULL);
    return (struct rules_decision){RULES_DENY, "sandbox.network.hostPorts", "unlisted",
                                   .reason = "the port is not one of the host's that are shared"};
}

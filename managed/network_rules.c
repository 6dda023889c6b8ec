#include "managed/network_rules.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/member.h"
#include "managed/push_rules.h"

#define ALLOWED_DOMAINS "sandbox.network.allowedDomains"
#define ALLOW "sandbox.network.allow"
#define GIT "sandbox.network.git"

enum which {
    LIST_ALLOW,
    LIST_DENY,
    LIST_DENIED_ADDRESSES,
    LIST_DENIED_RANGES, /* the managed ones of those */
    LIST_REASONS,
    LIST_APPROVED,
    LIST_HOST_PORTS,
    LIST_RULED,
    LIST_EXCLUSIVE,
    LIST_NAMED_PORTS, /* the entries of `allow` that have one */
    LIST_COUNT,
};

static const char *const list_names[LIST_COUNT] = {
    "allow",    "deny",      "deniedAddresses", "",          "reasons",
    "approved", "hostPorts", "ruled",           "exclusive", "",
};

struct rules {
    json_t *document;
    struct domain_list *lists[LIST_COUNT];
    struct request_rules *requests;
};

static bool is_managed(const json_t *entry)
{
    return json_is_true(json_object_get(entry, "managed"));
}

static int load_list(struct rules *rules, enum which list)
{
    json_t *entry;
    size_t i;

    json_array_foreach (json_object_get(rules->document, list_names[list]), i, entry) {
        const char *pattern = member_text(entry, "pattern");
        enum which into =
            list == LIST_DENIED_ADDRESSES && is_managed(entry) ? LIST_DENIED_RANGES : list;
        int result = pattern ? domain_list_add(rules->lists[into], pattern, entry) : -EINVAL;

        if (result < 0)
            return result;
        /* Under a managed policy, no other file can open a way round its rules. */
        if (list == LIST_ALLOW && domain_pattern_port(pattern) > 0 &&
            (is_managed(entry) || !json_is_object(rules_get(rules, "ceiling"))))
            domain_list_add(rules->lists[LIST_NAMED_PORTS], pattern, entry);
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

/* All of the ceiling's count, since even an allow closes the rest of its host. */
static void limit_requests(json_t *document, const json_t *ceiling, bool is_open)
{
    json_t *kept = json_array(), *rule;
    size_t i;

    json_array_extend(kept, json_object_get(ceiling, "requests"));
    json_array_foreach (json_object_get(document, "requests"), i, rule)
        if (!is_managed(rule) && member_text(rule, "verdict") &&
            (is_open || !streq(member_text(rule, "verdict"), "allow")))
            json_array_append(kept, rule);
    json_object_set_new(document, "requests", kept);
}

static void limit(json_t *document, const json_t *ceiling)
{
    static const char *const managed_only[] = {
        "parentProxy", "httpProxyPort", "socksProxyPort", "plaintext", "contact", "learn", "git"};
    bool any_host = json_is_true(json_object_get(ceiling, "anyHost"));

    limit_list(document, ceiling, "allow", any_host, true);
    limit_list(document, ceiling, "ruled", any_host, true);
    limit_requests(document, ceiling, any_host);
    limit_list(document, ceiling, "exclusive", true, false);
    limit_list(document, ceiling, "strip", true, false);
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
    for (enum which list = 0; list < LIST_COUNT; list++) {
        int result = !*list_names[list] ? 0 : load_list(made, list);

        if (result < 0)
            return result;
    }
    if (!(made->requests = request_rules_new(rules_get(made, "requests"))))
        return -EINVAL;
    *rules = take_ptr(&made);
    return 0;
}

void rules_free(struct rules *rules)
{
    if (!rules)
        return;
    for (size_t i = 0; i < LIST_COUNT; i++)
        domain_list_free(rules->lists[i]);
    request_rules_free(rules->requests);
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

static struct rules_decision by_entry(enum rules_verdict verdict, const json_t *entry,
                                      const char *label, const char *reason)
{

    return (struct rules_decision){
        .verdict = verdict,
        .key = member_text(entry, "key"),
        .rule = member_text(entry, "rule") ? member_text(entry, "rule") : label,
        .source = member_text(entry, "source"),
        .line = (unsigned)json_integer_value(json_object_get(entry, "line")),
        .reason = reason,
    };
}

static struct rules_decision by_rule(enum rules_verdict verdict, const struct domain_rule *rule,
                                     const char *reason)
{
    return by_entry(verdict, rule->data, rule->text, reason);
}

/* `reason` is for a rule that gives none. */
static struct rules_decision by_match(enum rules_verdict verdict, struct request_match match,
                                      const char *reason)
{
    const char *own = verdict == RULES_ALLOW ? NULL : member_text(match.rule, "reason");

    return by_entry(verdict, match.rule, match.label, own ? own : reason);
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

static struct rules_decision decide_by_lists(const struct rules *rules,
                                             const struct domain_host *host, uint16_t port)
{
    const struct domain_rule *rule, *ruled;
    struct rules_decision decision;
    enum domain_verdict verdict =
        domain_decide(rules->lists[LIST_ALLOW], rules->lists[LIST_DENY], host, port, &rule);

    if (verdict == DOMAIN_ALLOWED)
        return by_rule(RULES_ALLOW, rule, NULL);
    if (verdict == DOMAIN_UNLISTED &&
        domain_decide(rules->lists[LIST_RULED], NULL, host, port, &ruled) == DOMAIN_ALLOWED)
        return by_rule(RULES_ALLOW, ruled, NULL);
    decision = verdict == DOMAIN_DENIED ? by_rule(RULES_DENY, rule, "the host is on the deny list")
                                        : decide_unlisted(rules, host, port);
    rule = domain_list_match(rules->lists[LIST_REASONS], host, port);
    if (rule && decision.verdict == RULES_DENY && member_text(rule->data, "reason"))
        decision.reason = member_text(rule->data, "reason");
    return decision;
}

struct rules_decision rules_decide(const struct rules *rules, const struct domain_host *host,
                                   uint16_t port)
{
    const struct request_host on = request_rules_on_host(rules->requests, host, port);
    const struct rules_decision decision = decide_by_lists(rules, host, port);
    const struct domain_rule *approval;

    if (on.whole[RULES_DENY].rule)
        return by_match(RULES_DENY, on.whole[RULES_DENY], "the host is on the deny list");
    if (decision.verdict == RULES_DENY || !on.whole[RULES_ASK].rule)
        return decision;
    approval = domain_list_match(rules->lists[LIST_APPROVED], host, port);
    return approval ? by_rule(RULES_ALLOW, approval, NULL)
                    : by_entry(RULES_ASK, on.whole[RULES_ASK].rule, on.whole[RULES_ASK].label,
                               "a rule says that the host " RULES_NEEDS_APPROVAL);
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

    if (!listed)
        listed = domain_list_match_literal(
            rules->lists[LIST_RULED], address,
            port); /* The policy may take one address out of a range that it denies itself. */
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

unsigned rules_sight(const struct rules *rules, const struct domain_host *host, uint16_t port)
{
    bool is_ruled = request_rules_on_host(rules->requests, host, port).has_parts ||
                    push_rules_cover_host(rules_get(rules, "git"), host, port);

    return (is_ruled ? SIGHT_RULED : 0) |
           (domain_list_match(rules->lists[LIST_EXCLUSIVE], host, port) ? SIGHT_EXCLUSIVE : 0);
}

bool rules_list_port(const struct rules *rules, const struct domain_host *host, uint16_t port)
{
    return domain_list_match(rules->lists[LIST_NAMED_PORTS], host, port);
}

bool rules_read_requests(const struct rules *rules)
{
    return request_rules_have_parts(rules->requests);
}

void rules_list_ruled(const struct rules *rules, struct list *names)
{
    request_rules_list_hosts(rules->requests, names);
}

/* For a request that no rule matches. */
static struct rules_decision decide_rest(const struct rules *rules, const struct request *request)
{
    const struct request_host on =
        request_rules_on_host(rules->requests, request->host, request->port);
    const struct domain_rule *rule =
        domain_list_match(rules->lists[LIST_ALLOW], request->host, request->port);
    const json_t *asks = on.whole[RULES_ASK].rule;

    if (!rule && (json_is_true(rules_get(rules, "ask")) || is_managed(asks)))
        rule = domain_list_match(rules->lists[LIST_APPROVED], request->host, request->port);
    if (rule && !on.is_closed)
        return by_rule(RULES_ALLOW, rule, NULL);
    if (json_is_true(rules_get(rules, "learn")))
        return (struct rules_decision){RULES_ALLOW, RULES_LEARN, RULES_LEARN,
                                       .reason = "no rule allows the request, but learn is on"};
    if (json_is_true(rules_get(rules, "ask")))
        return (struct rules_decision){
            RULES_ASK, ALLOW, "unlisted",
            .reason = "no rule allows the request, so it " RULES_NEEDS_APPROVAL};
    return (struct rules_decision){RULES_DENY, ALLOW, "unlisted",
                                   .reason = "no rule allows this request to the host"};
}

static struct rules_decision decide_repository(const struct rules *rules,
                                               const struct request *request)
{
    const json_t *rule;

    push_rules_decide(rules_get(rules, "git"), request, NULL, false, &rule);
    return rule ? by_entry(RULES_ALLOW, rule, NULL, NULL)
                : (struct rules_decision){RULES_DENY, GIT, "unlisted",
                                          .reason = "no rule allows a push to this repository"};
}

struct rules_decision rules_decide_request(const struct rules *rules, const struct request *request)
{
    const struct request_matches matches = request_rules_match(rules->requests, request);
    const struct request_match *found = matches.found;
    bool is_push = push_rules_is_push(request) &&
                   push_rules_cover_host(rules_get(rules, "git"), request->host, request->port);
    struct rules_decision decision = is_push ? decide_repository(rules, request)
                                     : found[RULES_ALLOW].rule
                                         ? by_match(RULES_ALLOW, found[RULES_ALLOW], NULL)
                                         : decide_rest(rules, request);
    /* Only the managed policy can offer an approver what is otherwise refused. */
    bool asks = found[RULES_ASK].rule &&
                (decision.verdict != RULES_DENY || (!is_push && is_managed(found[RULES_ASK].rule)));

    if (found[RULES_DENY].rule)
        decision = by_match(RULES_DENY, found[RULES_DENY], "a rule denies this request");
    else if (asks && matches.hides_mutation)
        decision = by_entry(RULES_DENY, found[RULES_ASK].rule, found[RULES_ASK].label,
                            "it is no plain GraphQL POST, so it could hide a mutation");
    else if (asks)
        decision = by_match(RULES_ASK, found[RULES_ASK], "a rule asks about this request");
    decision.needs_body = matches.needs_body;
    decision.needs_refs = is_push;
    return decision;
}

struct rules_decision rules_decide_push(const struct rules *rules, const struct request *request,
                                        const char *ref, bool deletes)
{
    const json_t *git = rules_get(rules, "git"), *rule;
    enum rules_verdict verdict = push_rules_decide(git, request, ref, deletes, &rule);

    if (!rule)
        return decide_repository(rules, request);
    if (verdict != RULES_DENY)
        return by_entry(verdict, rule, NULL,
                        verdict == RULES_ASK ? "a rule asks about this ref" : NULL);
    return by_entry(RULES_DENY, rule, NULL,
                    push_rules_decide(git, request, ref, false, &(const json_t *){NULL}) !=
                            RULES_DENY
                        ? "no rule allows this ref to be deleted"
                        : "no rule allows a push to this ref");
}

/* Allowed hosts that cannot be reached, and inject hosts that are not allowed. */
#include "managed/futile_network.h"
#include "agent/lib/text.h"
#include "managed/address.h"
#include "managed/domain.h"

#define USE_HOST_PORTS "to reach a service on the host, list its port in sandbox.network.hostPorts"

/* A destination that stands for all that a pattern matches. */
struct sample {
    struct domain_host host;
    uint16_t port;
    unsigned host_bits; /* of a range */
};

struct network {
    struct futile *futile;
    struct domain_list *allow, *deny;
    bool is_open; /* a user, a project or an approver may allow more */
};

/* A wildcard stands for a name that no rule is likely to have. */
static bool take_sample(const char *pattern, struct sample *sample)
{
    const char *slash = strchr(pattern, '/');
    char *rest = NULL;
    unsigned long bits = slash ? strtoul(slash + 1, &rest, 10) : 0;
    CLEANUP(freep)
    char *text = slash ? text_format("%.*s%s", (int)(slash - pattern), pattern, rest)
                       : text_format("%s%s", *pattern == '*' ? "any-name-0" : "",
                                     pattern + (*pattern == '*'));

    if (domain_authority_parse(text, &sample->host, &sample->port) < 0)
        return false;
    sample->host_bits =
        !slash ? 0 : (memchr(pattern, ':', (size_t)(slash - pattern)) ? 128 : 32) - (unsigned)bits;
    return true;
}

static struct in6_addr last_address(const struct sample *sample)
{
    struct in6_addr last = sample->host.address;

    for (unsigned bit = 0; bit < sample->host_bits && bit < 128; bit++)
        last.s6_addr[15 - bit / 8] |= (uint8_t)(1U << bit % 8);
    return last;
}

/* The class of special addresses that a whole range lies in, or NULL. */
static const char *class_of_range(const struct sample *sample)
{
    const struct in6_addr last = last_address(sample);
    const char *class = address_class(&sample->host.address, &(struct address_set){0});
    const char *other = address_class(&last, &(struct address_set){0});

    return sample->host_bits > 0 && class && other && streq(class, other) ? class : NULL;
}

static bool is_denied(const struct network *network, const struct sample *sample)
{
    return sample->host_bits == 0 &&
           domain_decide(NULL, network->deny, &sample->host, sample->port, NULL) == DOMAIN_DENIED;
}

static void judge_allowed(const struct network *network, const struct rule *rule)
{
    struct sample sample;

    if (!take_sample(json_string_value(rule->value), &sample))
        return;

    const char *name = sample.host.name, *dot = strrchr(name, '.');
    const char *class = sample.host.is_address ? class_of_range(&sample) : NULL;
    if (streq(dot ? dot + 1 : name, "localhost") ||
        (sample.host_bits == 0 && (streq(name, "127.0.0.1") || streq(name, "::1"))))
        futile_warn(network->futile, rule,
                    copy_text("does nothing for ordinary clients, to which it means the sandbox "
                              "itself; " USE_HOST_PORTS));
    else if (class)
        futile_warn(network->futile, rule,
                    text_format("does nothing, since %s addresses are refused unless listed one by "
                                "one; list the address itself, or remove the rule",
                                class));
    else if (is_denied(network, &sample))
        futile_warn(
            network->futile, rule,
            copy_text("does nothing, since it is also denied and a deny wins; remove one of them"));
}

/* Whether the pattern matches anything that is allowed. */
static bool is_reachable(const struct network *network, const char *pattern)
{
    CLEANUP(domain_list_freep) struct domain_list *own = domain_list_new();
    const struct rules *rules = network->futile->rules;
    struct sample sample;

    if (domain_list_add(own, pattern, NULL) < 0 || !take_sample(pattern, &sample))
        return true;
    if (is_denied(network, &sample))
        return false;
    if (network->is_open ||
        domain_decide(network->allow, NULL, &sample.host, sample.port, NULL) == DOMAIN_ALLOWED)
        return true;
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (rule->key == KEY_ALLOWED_DOMAINS && futile_may_meet(network->futile, rule) &&
            take_sample(json_string_value(rule->value), &sample) &&
            domain_decide(own, network->deny, &sample.host, sample.port, NULL) == DOMAIN_ALLOWED)
            return true;
    return false;
}

static void judge_inject_hosts(const struct network *network, const struct rule *rule)
{
    json_auto_t *lost = json_array();
    json_t *host;
    size_t i;

    json_array_foreach (json_object_get(rule->value, "injectHosts"), i, host)
        if (!is_reachable(network, json_string_value(host)))
            json_array_append(lost, host);

    CLEANUP(freep) char *names = json_array_size(lost) > 0 ? json_dumps(lost, 0) : NULL;
    if (names)
        futile_warn(network->futile, rule,
                    text_format("is never sent to the injectHosts %s, which are not allowed; add "
                                "them to allowedDomains, and see that no deny covers them",
                                names));
}

static void gather(struct network *network, const struct rule *rule)
{
    const char *text = json_string_value(rule->value);

    if (!futile_may_meet(network->futile, rule))
        return;
    if (rule->key == KEY_ALLOWED_DOMAINS)
        domain_list_add(network->allow, text, NULL);
    if (rule->key == KEY_DENIED_DOMAINS && futile_always_meets(network->futile, rule))
        domain_list_add(network->deny, text, NULL);
    if (key_table[rule->key].form.type == TYPE_KEY)
        network->is_open |= streq(text, "*") || key_find(text) == KEY_ALLOWED_DOMAINS;
    network->is_open |= rule->key == KEY_STRICT_ALLOWLIST && json_is_false(rule->value);
}

void futile_judge_network(struct futile *futile)
{
    CLEANUP(domain_list_freep) struct domain_list *allow = domain_list_new();
    CLEANUP(domain_list_freep) struct domain_list *deny = domain_list_new();
    struct network network = {futile, allow, deny};
    const struct rules *rules = futile->rules;

    for (size_t i = 0; i < rules->count; i++)
        gather(&network, &rules->items[i]);
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];

        if (!rule->value || rule->profile != futile->profile)
            continue;
        if (rule->key == KEY_ALLOWED_DOMAINS)
            judge_allowed(&network, rule);
        else if (key_table[rule->key].widens == WIDENS_IF_MASK)
            judge_inject_hosts(&network, rule);
    }
}

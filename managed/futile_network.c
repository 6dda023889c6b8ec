/* Allowed hosts that cannot be reached, inject hosts that are not allowed, and entries that clash
 * with rules on requests. */
#include "managed/futile_network.h"
#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "managed/address.h"
#include "managed/domain.h"
#include "managed/request_forms.h"
#include "managed/request_rules.h"

#define SSH_PORT 22
#define HTTP_PORT 80
#define HTTPS_PORT 443
#define USE_HOST_PORTS "to reach a service on the host, list its port in sandbox.network.hostPorts"

/* A destination that stands for all that a pattern matches. */
struct sample {
    struct domain_host host;
    uint16_t port;
    unsigned host_bits; /* of a range */
};

struct network {
    struct futile *futile;
    struct domain_list *allow, *deny, *read;
    json_t *allowed; /* the patterns of `allow` */
    json_t *ruled;   /* {host, rule} for each pattern of `read`, where `rule` is an index */
    bool is_open;    /* a user, a project or an approver may allow more */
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
    struct sample sample;

    if (domain_list_add(own, pattern, NULL) < 0 || !take_sample(pattern, &sample))
        return true;
    if (is_denied(network, &sample))
        return false;
    if (network->is_open ||
        domain_decide(network->allow, NULL, &sample.host, sample.port, NULL) == DOMAIN_ALLOWED)
        return true;
    for (size_t i = 0; i < json_array_size(network->allowed); i++)
        if (take_sample(json_string_value(json_array_get(network->allowed, i)), &sample) &&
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

static bool covers_name(const char *pattern, const char *other, struct sample *sample)
{
    CLEANUP(domain_list_freep) struct domain_list *list = domain_list_new();

    return domain_list_add(list, pattern, NULL) == 0 && take_sample(other, sample) &&
           domain_list_match(list, &sample->host, domain_pattern_port(pattern));
}

/* Whatever their ports. The sample is then a host that both match. */
static bool share_a_host(const char *a, const char *b, struct sample *sample)
{
    return covers_name(a, b, sample) || covers_name(b, a, sample);
}

static const struct rule *rule_of(const struct network *network, const json_t *ruled)
{
    return &network->futile->rules->items[json_integer_value(json_object_get(ruled, "rule"))];
}

/* The port by which an entry of allowedDomains leads past a rule's host, or 0. */
static uint16_t find_way_round(const struct network *network, const char *entry,
                               const json_t *ruled)
{
    const char *host = member_text(ruled, "host");
    uint16_t port = domain_pattern_port(entry);
    struct sample sample;

    if (port == HTTP_PORT || port == HTTPS_PORT || port == domain_pattern_port(host) ||
        (port == 0 && rule_of(network, ruled)->key != KEY_NETWORK_GIT) ||
        !share_a_host(entry, host, &sample))
        return 0;
    sample.port = port ? port : SSH_PORT;
    if (is_denied(network, &sample) ||
        (port == 0 && domain_list_match(network->read, &sample.host, sample.port)))
        return 0;
    return sample.port;
}

static void judge_ways_round(const struct network *network, const struct rule *entry)
{
    const json_t *ruled;
    size_t i;

    /* A git rule is named first, since ssh is the usual way round. */
    for (int is_git = 1; is_git >= 0; is_git--)
        json_array_foreach (network->ruled, i, ruled) {
            const struct rule *rule = rule_of(network, ruled);
            uint16_t port = (rule->key == KEY_NETWORK_GIT) == is_git
                                ? find_way_round(network, json_string_value(entry->value), ruled)
                                : 0;

            if (port == 0)
                continue;
            futile_warn(
                network->futile, entry,
                text_format(
                    "gets round %s for %s at %s:%u: ssh or another protocol on port %u is "
                    "not read, so it can %s; leave that port out, or limit it at the server",
                    key_name(rule->key), member_text(ruled, "host"),
                    json_string_value(rule->source), rule->line, port,
                    is_git ? "fetch any repository and push any ref" : "do what the rule refuses"));
            return;
        }
}

static void judge_exclusions(const struct network *network, const struct rule *setting)
{
    const json_t *excluded, *ruled;
    struct sample sample;
    size_t i, j;

    json_array_foreach (json_object_get(setting->value, "excludeDomains"), i, excluded)
        json_array_foreach (network->ruled, j, ruled) {
            const char *pattern = json_string_value(excluded), *host = member_text(ruled, "host");
            uint16_t port = domain_pattern_port(pattern), its = domain_pattern_port(host);
            const struct rule *rule = rule_of(network, ruled);

            if ((port && its && port != its) || !share_a_host(pattern, host, &sample))
                continue;
            futile_warn(network->futile, setting,
                        text_format("excludes %s, but %s at %s:%u needs the requests to %s read, "
                                    "so TLS to it is refused; remove one of them",
                                    pattern, key_name(rule->key), json_string_value(rule->source),
                                    rule->line, host));
            return;
        }
}

static void add_allowed(struct network *network, json_t *pattern)
{
    domain_list_add(network->allow, json_string_value(pattern), NULL);
    json_array_append(network->allowed, pattern);
}

static void gather_requests(struct network *network, const struct rule *rule)
{
    json_auto_t *forms = request_forms_read(rule->key, rule->value), *hosts = json_object();
    struct request_rules *read = request_rules_new(forms);
    bool has_parts = read && request_rules_have_parts(read);
    bool denies = json_array_size(forms) > 0 &&
                  streq(member_text(json_array_get(forms, 0), "verdict"), "deny");
    const char *name;
    json_t *form, *host;
    size_t i, j;

    request_rules_free(read);
    json_array_foreach (forms, i, form)
        json_array_foreach (json_object_get(form, "hosts"), j, host)
            json_object_set(hosts, json_string_value(host), host);
    json_object_foreach (hosts, name, host) {
        if (!denies)
            add_allowed(network, host);
        else if (!has_parts && futile_always_meets(network->futile, rule))
            domain_list_add(network->deny, name, NULL);
        if (!has_parts)
            continue;
        domain_list_add(network->read, name, NULL);
        json_array_append_new(network->ruled,
                              json_pack("{sO sI}", "host", host, "rule",
                                        (json_int_t)(rule - network->futile->rules->items)));
    }
}

static void gather(struct network *network, const struct rule *rule)
{
    const char *text = json_string_value(rule->value);

    if (!futile_may_meet(network->futile, rule))
        return;
    if (rule->key == KEY_ALLOWED_DOMAINS)
        add_allowed(network, rule->value);
    if (rule->key >= KEY_NETWORK_ALLOW && rule->key <= KEY_NETWORK_PRESETS)
        gather_requests(network, rule);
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
    CLEANUP(domain_list_freep) struct domain_list *read = domain_list_new();
    json_auto_t *allowed = json_array(), *ruled = json_array();
    struct network network = {futile, allow, deny, read, allowed, ruled};
    const struct rules *rules = futile->rules;

    for (size_t i = 0; i < rules->count; i++)
        gather(&network, &rules->items[i]);
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];

        if (!rule->value || rule->profile != futile->profile)
            continue;
        if (rule->key == KEY_ALLOWED_DOMAINS) {
            judge_allowed(&network, rule);
            judge_ways_round(&network, rule);
        } else if (rule->key == KEY_TLS_TERMINATE) {
            judge_exclusions(&network, rule);
        } else if (key_table[rule->key].widens == WIDENS_IF_MASK) {
            judge_inject_hosts(&network, rule);
        }
    }
}

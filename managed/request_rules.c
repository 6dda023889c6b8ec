#include "managed/request_rules.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "managed/request_path.h"

#include <fnmatch.h>
#include <search.h>

/* One path of one rule. */
struct matcher {
    const char *start; /* the glob, or a path that is looked up */
    size_t length;     /* of its literal start */
    struct matcher *next;
    enum glob_reach reach;
    enum rules_verdict verdict;
    const json_t *rule;
    char *glob, *label;
};

/* The rules for one host pattern. Their number does not slow a request: see visit_site(). */
struct site {
    struct site *next; /* with the same name, or else among the patterns */
    struct site *older;
    char *name; /* the pattern without its port */
    uint16_t port;
    bool restricts;
    struct domain_list *pattern; /* NULL for a plain name */
    struct request_host host;
    void *matchers; /* a tree by literal start */
    size_t *lengths, n_lengths;
};

struct request_rules {
    json_t *array;
    void *names; /* a tree of the sites that are plain names */
    struct site *patterns, *newest;
};

static int compare_sites(const void *a, const void *b)
{
    return strcmp(((const struct site *)a)->name, ((const struct site *)b)->name);
}

static int compare_matchers(const void *left, const void *right)
{
    const struct matcher *a = left, *b = right;

    return a->length != b->length ? (a->length > b->length) - (a->length < b->length)
                                  : memcmp(a->start, b->start, a->length);
}

static struct site *first_with_name(const struct request_rules *rules, const char *name)
{
    struct site **found = tfind(&(struct site){.name = (char *)name}, &rules->names, compare_sites);

    return found ? *found : NULL;
}

static struct site *find_site(struct request_rules *rules, const char *pattern, bool restricts)
{
    uint16_t port = domain_pattern_port(pattern);
    CLEANUP(freep)
    char *name =
        must(strndup(pattern, port ? (size_t)(strrchr(pattern, ':') - pattern) : SIZE_MAX));
    struct domain_host host;
    bool is_plain = domain_host_parse(name, strlen(name), &host) == 0 && !host.is_address;
    struct site *site = is_plain ? first_with_name(rules, host.name) : rules->patterns, **link;

    for (; site; site = site->next)
        if (streq(site->name, name) && site->port == port && site->restricts == restricts)
            return site;
    site = allocate(1, sizeof(*site));
    *site = (struct site){NULL, rules->newest, copy_text(is_plain ? host.name : name),
                          port, restricts,     is_plain ? NULL : domain_list_new()};
    rules->newest = site;
    if (!is_plain && domain_list_add(site->pattern, pattern, NULL) < 0)
        return NULL;
    link = is_plain ? must(tsearch(site, &rules->names, compare_sites)) : &rules->patterns;
    site->next = *link == site ? NULL : *link;
    return *link = site;
}

static void prefer_managed(struct request_match *kept, struct request_match other)
{
    if (other.rule && (!kept->rule || (!json_is_true(json_object_get(kept->rule, "managed")) &&
                                       json_is_true(json_object_get(other.rule, "managed")))))
        *kept = other;
}

static bool is_whole(const struct matcher *matcher)
{
    static const char *const limits[] = {"access", "methods", "mutations", "unless"};

    for (size_t i = 0; i < COUNT(limits); i++)
        if (json_object_get(matcher->rule, limits[i]))
            return false;
    return !*matcher->glob;
}

static void add_matcher(struct site *site, const json_t *rule, enum rules_verdict verdict,
                        const char *host, const char *path)
{
    struct matcher *matcher = allocate(1, sizeof(*matcher)), **first;
    const char *label = member_text(rule, "rule");
    size_t i = 0;

    *matcher = (struct matcher){.verdict = verdict, .rule = rule};
    matcher->label = label ? copy_text(label) : text_format("%s%s", host, path);
    matcher->start = matcher->glob = request_glob_read(path, site->restricts, &matcher->reach);
    matcher->length = request_glob_literal(matcher->glob);
    if (json_is_true(json_object_get(rule, "exact")))
        matcher->reach = GLOB_EXACT;
    first = must(tsearch(matcher, &site->matchers, compare_matchers));
    matcher->next = *first == matcher ? NULL : *first;
    *first = matcher;
    while (i < site->n_lengths && site->lengths[i] != matcher->length)
        i++;
    if (i == site->n_lengths) {
        site->lengths = grow(site->lengths, i, sizeof(*site->lengths));
        site->lengths[site->n_lengths++] = matcher->length;
    }
    if (!is_whole(matcher)) {
        site->host.has_parts = true;
        site->host.is_closed |= verdict == RULES_ALLOW;
    } else {
        prefer_managed(&site->host.whole[verdict], (struct request_match){rule, matcher->label});
    }
}

static bool add_rule(struct request_rules *rules, const json_t *rule)
{
    const char *word = member_text(rule, "verdict");
    enum rules_verdict verdict = word && streq(word, "allow") ? RULES_ALLOW
                                 : word && streq(word, "ask") ? RULES_ASK
                                                              : RULES_DENY;
    const json_t *paths = json_object_get(rule, "paths"), *host;
    size_t i;

    json_array_foreach (json_object_get(rule, "hosts"), i, host) {
        const char *pattern = json_string_value(host);
        struct site *site = pattern ? find_site(rules, pattern, verdict != RULES_ALLOW) : NULL;

        if (!site)
            return false;
        for (size_t j = 0; j < (paths ? json_array_size(paths) : 1); j++) {
            const char *path = paths ? json_string_value(json_array_get(paths, j)) : "";

            if (!path)
                return false;
            add_matcher(site, rule, verdict, pattern, path);
        }
    }
    return true;
}

struct request_rules *request_rules_new(json_t *array)
{
    struct request_rules *rules = allocate(1, sizeof(*rules));

    rules->array = json_incref(array);
    for (size_t i = 0; rules && i < json_array_size(array); i++)
        if (!add_rule(rules, json_array_get(array, i)))
            request_rules_free(take_ptr(&rules));
    return rules;
}

static void free_matchers(void *first)
{
    for (struct matcher *matcher = first, *next; matcher; matcher = next) {
        next = matcher->next;
        free(matcher->glob);
        free(matcher->label);
        free(matcher);
    }
}

static void leave_alone(void *site)
{
}

void request_rules_free(struct request_rules *rules)
{
    if (!rules)
        return;
    tdestroy(rules->names, leave_alone);
    for (struct site *site = rules->newest, *older; site; site = older) {
        older = site->older;
        tdestroy(site->matchers, free_matchers);
        domain_list_free(site->pattern);
        free(site->lengths);
        free(site->name);
        free(site);
    }
    json_decref(rules->array);
    free(rules);
}

/* In a pattern that restricts, a star also stands for dots. */
static bool site_covers(const struct site *site, const struct domain_host *host, uint16_t port)
{
    return (site->port == 0 || site->port == port) &&
           (!site->pattern || domain_list_match(site->pattern, host, port) ||
            (site->restricts && strchr(site->name, '*') &&
             fnmatch(site->name, host->name, 0) == 0));
}

/* Starts with NULL. */
static const struct site *next_site(const struct request_rules *rules, const struct site *site,
                                    const struct domain_host *host, uint16_t port)
{
    do {
        bool is_among_patterns = site && site->pattern;

        site = site ? site->next : first_with_name(rules, host->name);
        if (!site && !is_among_patterns)
            site = rules->patterns;
    } while (site && !site_covers(site, host, port));
    return site;
}

struct request_host request_rules_on_host(const struct request_rules *rules,
                                          const struct domain_host *host, uint16_t port)
{
    struct request_host sum = {0};
    bool restricts_parts = false;

    for (const struct site *site = NULL; (site = next_site(rules, site, host, port));) {
        for (enum rules_verdict verdict = 0; verdict < RULES_VERDICTS; verdict++)
            prefer_managed(&sum.whole[verdict], site->host.whole[verdict]);
        restricts_parts |= site->restricts && site->host.has_parts;
        sum.is_closed |= site->host.is_closed;
    }
    sum.is_closed &= !sum.whole[RULES_ALLOW].rule;
    sum.has_parts = restricts_parts || sum.is_closed;
    return sum;
}

static bool has_text(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)) &&
            streq(json_string_value(json_array_get(array, i)), text))
            return true;
    return false;
}

static bool covers_method(const json_t *rule, const struct request *request, bool restricts)
{
    const json_t *methods = json_object_get(rule, "methods");
    const char *access = member_text(rule, "access"), *method = request->method;

    if (access && streq(access, "write") != request->is_write)
        return false;
    if (!methods || !method)
        return !methods || restricts;
    return has_text(methods, method) || (streq(method, "HEAD") && has_text(methods, "GET"));
}

/* Whatever could carry a mutation that is not known counts against the request. */
static bool covers_mutations(const json_t *rule, const struct request *request, bool restricts,
                             struct request_matches *matches)
{
    const json_t *names = json_object_get(rule, "mutations");
    size_t listed = 0;

    if (!names)
        return true;
    matches->needs_body |= request->body == BODY_UNREAD;
    if (request->body != BODY_GRAPHQL)
        return restricts && (request->is_write || request->has_query);
    for (size_t i = 0; i < request->mutations.count; i++)
        listed += has_text(names, request->mutations.items[i]);
    return restricts ? listed > 0 : listed == request->mutations.count;
}

static bool covers_place(const json_t *exception, const struct request *request)
{
    const json_t *hosts = json_object_get(exception, "hosts"), *one;
    const json_t *paths = json_object_get(exception, "paths");
    CLEANUP(domain_list_freep) struct domain_list *list = domain_list_new();
    size_t i;

    json_array_foreach (hosts, i, one)
        if (json_is_string(one))
            domain_list_add(list, json_string_value(one), NULL);
    if (hosts && !domain_list_match(list, request->host, request->port))
        return false;
    json_array_foreach (paths, i, one) {
        enum glob_reach reach;
        CLEANUP(freep)
        char *glob =
            json_is_string(one) ? request_glob_read(json_string_value(one), false, &reach) : NULL;

        if (glob && request_glob_matches(glob, reach, request->path))
            return true;
    }
    return !paths;
}

static void try_matcher(const struct matcher *matcher, const struct request *request,
                        struct request_matches *matches)
{
    bool restricts = matcher->verdict != RULES_ALLOW;
    bool is_about_mutations = json_object_get(matcher->rule, "mutations");
    const json_t *exception;
    size_t i;

    if (!request_glob_matches(matcher->glob, matcher->reach, request->path) ||
        !covers_method(matcher->rule, request, restricts) ||
        !covers_mutations(matcher->rule, request, restricts, matches))
        return;
    json_array_foreach (json_object_get(matcher->rule, "unless"), i, exception) {
        if (!covers_place(exception, request))
            continue;
        if (covers_mutations(exception, request, false, matches))
            return;
        is_about_mutations = true;
    }
    /* A rule that asks about the whole host has had its answer before the connection was made. */
    if (matcher->verdict == RULES_ASK && is_whole(matcher))
        return;
    matches->hides_mutation |= matcher->verdict == RULES_ASK && is_about_mutations &&
                               request->body != BODY_GRAPHQL &&
                               (request->is_write || request->has_query);
    prefer_managed(&matches->found[matcher->verdict],
                   (struct request_match){matcher->rule, matcher->label});
}

/* One search for each length that a literal start has. */
static void visit_site(const struct site *site, const struct request *request,
                       struct request_matches *matches)
{
    size_t length = strlen(request->path);

    for (size_t i = 0; i < site->n_lengths; i++) {
        const struct matcher key = {request->path, site->lengths[i]};
        struct matcher **first =
            key.length <= length ? tfind(&key, &site->matchers, compare_matchers) : NULL;

        for (const struct matcher *one = first ? *first : NULL; one; one = one->next)
            try_matcher(one, request, matches);
    }
}

struct request_matches request_rules_match(const struct request_rules *rules,
                                           const struct request *request)
{
    struct request_matches matches = {0};

    for (const struct site *site = NULL;
         (site = next_site(rules, site, request->host, request->port));)
        visit_site(site, request, &matches);
    return matches;
}

bool request_rules_have_parts(const struct request_rules *rules)
{
    const struct site *site = rules->newest;

    while (site && !site->host.has_parts)
        site = site->older;
    return site;
}

void request_rules_list_hosts(const struct request_rules *rules, struct list *names)
{
    for (const struct site *site = rules->newest; site; site = site->older)
        if (!site->pattern && site->host.has_parts)
            list_add(names, site->name);
    list_sort(names);
}

#include "managed/meaning.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "managed/domain.h"
#include "managed/pattern.h"
#include "managed/request_forms.h"
#include "managed/value.h"

#define PLACES_MAX 1000

static bool is_paddocks_variable(const char *name)
{
    static const char *const names[] = {"ALL_PROXY",   "GIT_CONFIG_SYSTEM", "HTTP_PROXY",
                                        "HTTPS_PROXY", "NO_PROXY",          "SCREENDIR",
                                        "TMPDIR",      "XDG_RUNTIME_DIR"};

    for (size_t i = 0; i < COUNT(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return starts_with(name, "PADDOCK_");
}

static const char *mask_problem(const json_t *record)
{
    const json_t *parts = json_object_get(record, "injectInto");
    bool is_masked = streq(member_text(record, "mode"), "mask");
    const json_t *hosts = json_object_get(record, "injectHosts");

    if (is_masked && json_array_size(hosts) == 0)
        return "has mode \"mask\" and no injectHosts; list the hosts that may get the value";
    for (size_t i = 0; is_masked && i < json_array_size(hosts); i++)
        if (domain_pattern_is_unowned(json_string_value(json_array_get(hosts, i))))
            return meaning_problem(KEY_ALLOWED_DOMAINS, json_array_get(hosts, i));
    if (json_is_array(parts) && json_array_size(parts) == 0)
        return "has an empty injectInto; list \"headers\", \"body\" or both";
    if (is_masked && json_object_get(record, "maskClaims") && !json_object_get(record, "decode"))
        return "has maskClaims without decode; add decode = \"jwt\"";
    return NULL;
}

static size_t count_of(const json_t *record, const char *name)
{
    return json_array_size(json_object_get(record, name));
}

static const char *request_problem(enum key key, const json_t *entry)
{
    json_auto_t *rules = request_forms_read(key, entry);
    const json_t *rule, *one;
    size_t i, j;

    if (count_of(entry, "domain") * count_of(entry, "path") > PLACES_MAX ||
        count_of(entry, "unless") > PLACES_MAX / 10)
        return "has more than 1,000 pairs of a host and a path, or 100 exceptions; use globs";
    if (key == KEY_NETWORK_GIT && !strchr(member_text(entry, "repository"), '/'))
        return "names no repository; write HOST/PATH, or HOST/** for all";
    json_array_foreach (json_object_get(entry, "unless"), i, one)
        if (json_object_size(one) == 0)
            return "has an empty exception, which would leave nothing of the rule";
    json_array_foreach (key_lock(key) == KEY_ALLOWED_DOMAINS ? rules : NULL, i, rule)
        json_array_foreach (json_object_get(rule, "hosts"), j, one)
            if (meaning_problem(KEY_ALLOWED_DOMAINS, one))
                return meaning_problem(KEY_ALLOWED_DOMAINS, one);
    return NULL;
}

const char *meaning_problem(enum key key, const json_t *value)
{
    json_int_t port = json_integer_value(json_object_get(value, "port"));

    if (key == KEY_WORKSPACES && pattern_is_relative(json_string_value(value)))
        return "is relative; start it with / or ~/";
    if (key == KEY_ALLOWED_DOMAINS && domain_pattern_is_unowned(json_string_value(value)))
        return "has a \"*\" in its last two labels, which would match hosts of any owner";
    if (key == KEY_ENVIRONMENT && is_paddocks_variable(member_text(value, "name")))
        return "names a variable that Paddock sets itself; remove it";
    if (key == KEY_PUBLISH_PORTS && (port == SANDBOX_HTTP_PORT || port == SANDBOX_SOCKS_PORT))
        return "names a port of the sandbox's own proxy; choose another";
    if (key >= KEY_NETWORK_ALLOW && key <= KEY_NETWORK_PRESETS)
        return request_problem(key, value);
    return key_table[key].widens == WIDENS_IF_MASK ? mask_problem(value) : NULL;
}

const char *meaning_remark(const json_t *value)
{
    bool has_condition = json_object_get(value, "when");

    for (size_t i = 0; i < count_of(value, "unless"); i++)
        has_condition |=
            json_object_get(json_array_get(json_object_get(value, "unless"), i), "when") != NULL;
    if (has_condition)
        return "has a \"when\", which is not evaluated: a deny or an ask holds without it, and an "
               "allow or an exception grants nothing";
    if (json_object_get(value, "yesLasts") || json_object_get(value, "yesCovers"))
        return "has yesLasts or yesCovers, but a yes covers one request, or with --for one URL";
    if (json_is_false(json_object_get(value, "maskDuplicates")))
        return "has maskDuplicates = false, but every copy of a value is always masked";

    return NULL;
}

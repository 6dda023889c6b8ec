#include "managed/push_rules.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "managed/request_path.h"

static bool covers_host(const json_t *rule, const struct domain_host *host, uint16_t port)
{
    CLEANUP(domain_list_freep) struct domain_list *list = domain_list_new();

    return member_text(rule, "host") &&
           domain_list_add(list, member_text(rule, "host"), NULL) == 0 &&
           domain_list_match(list, host, port);
}

bool push_rules_cover_host(const json_t *rules, const struct domain_host *host, uint16_t port)
{
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (covers_host(json_array_get(rules, i), host, port))
            return true;
    return false;
}

bool push_rules_is_push(const struct request *request)
{
    return request->is_write &&
           request_glob_matches("**" PUSH_SERVICE, GLOB_RESTRICTS, request->path);
}

static bool covers_repository(const json_t *rule, const struct request *request)
{
    static const char *const endings[] = {PUSH_SERVICE, ".git" PUSH_SERVICE};

    for (size_t i = 0; i < COUNT(endings) && member_text(rule, "path"); i++) {
        CLEANUP(freep) char *path = text_format("%s%s", member_text(rule, "path"), endings[i]);
        CLEANUP(freep) char *glob = request_glob_read(path, false, &(enum glob_reach){0});

        if (request_glob_matches(glob, GLOB_EXACT, request->path))
            return covers_host(rule, request->host, request->port);
    }
    return false;
}

static bool lists_ref(const json_t *rule, const char *list, const char *ref)
{
    const json_t *glob;
    size_t i;

    json_array_foreach (json_object_get(rule, list), i, glob)
        if (json_is_string(glob) && request_glob_matches(json_string_value(glob), GLOB_EXACT, ref))
            return true;
    return false;
}

enum rules_verdict push_rules_decide(const json_t *rules, const struct request *request,
                                     const char *ref, bool deletes, const json_t **rule)
{
    const json_t *named = NULL, *allows = NULL, *asks = NULL, *one;
    bool may_delete = false;
    size_t i;

    json_array_foreach (rules, i, one) {
        if (!covers_repository(one, request))
            continue;
        bool is_pushed = ref && lists_ref(one, "push", ref);
        bool is_asked = ref && lists_ref(one, "ask", ref);

        named = named ? named : one;
        allows = is_pushed ? one : allows;
        asks = is_asked ? one : asks;
        may_delete |= (is_pushed || is_asked) && json_is_true(json_object_get(one, "delete"));
    }
    *rule = asks ? asks : allows ? allows : named;
    if (deletes && !may_delete)
        return RULES_DENY;
    return asks ? RULES_ASK : allows ? RULES_ALLOW : RULES_DENY;
}

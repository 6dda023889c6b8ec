#include "managed/request_explain.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "managed/network_describe.h"
#include "managed/push_rules.h"
#include "managed/request_path.h"

#include <ctype.h>

#define HTTP_PORT 80
#define HTTPS_PORT 443

struct question {
    struct domain_host host;
    uint16_t port;
    char *method, *target;
    const char *ref;
};

static void question_done(struct question *question)
{
    free(question->method);
    free(question->target);
}

static bool read_url(const char *url, size_t length, struct question *question)
{
    CLEANUP(freep) char *whole = must(strndup(url, length)), *authority = NULL;
    bool is_secure = starts_with(whole, "https://");
    const char *start = strstr(whole, "://"), *rest;

    if (!is_secure && !starts_with(whole, "http://"))
        return false;
    start += strlen("://");
    rest = start + strcspn(start, "/?");
    authority = must(strndup(start, (size_t)(rest - start)));
    question->target =
        text_format("%s%s%s", *rest == '/' ? "" : "/", rest, question->ref ? PUSH_SERVICE : "");
    if (domain_authority_parse(authority, &question->host, &question->port) < 0)
        return false;
    question->port = question->port ? question->port : is_secure ? HTTPS_PORT : HTTP_PORT;
    return true;
}

static bool read_question(const char *action, const char *target, struct question *question)
{
    const char *space = strchr(target, ' ');

    if (space && streq(action, "push")) {
        question->method = copy_text("POST");
        question->ref = space + 1;
        return starts_with(question->ref, "refs/") &&
               read_url(target, (size_t)(space - target), question);
    }
    if (!space || space == target)
        return false;
    question->method = must(strndup(target, (size_t)(space - target)));
    for (char *at = question->method; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return read_url(space + 1, SIZE_MAX, question);
}

/* An ask about the host comes first, but says less than a denial of the request. */
static struct rules_decision decide(const struct rules *rules, const struct question *question)
{
    const struct rules_decision host = rules_decide(rules, &question->host, question->port);
    const char *problem;
    CLEANUP(freep) char *path = request_path_read(question->target, &problem);
    const struct request request = {&question->host,
                                    question->port,
                                    question->method,
                                    path,
                                    !streq(question->method, "GET") &&
                                        !streq(question->method, "HEAD"),
                                    strchr(question->target, '?') != NULL};
    struct rules_decision decision;

    if (host.verdict == RULES_DENY ||
        !(rules_sight(rules, &question->host, question->port) & SIGHT_RULED))
        return host;
    if (!path)
        return (struct rules_decision){RULES_DENY, .reason = problem};
    decision = rules_decide_request(rules, &request);
    if (question->ref && decision.needs_refs && decision.verdict != RULES_DENY) {
        const struct rules_decision push = rules_decide_push(rules, &request, question->ref, false);

        decision = push.verdict <= decision.verdict ? push : decision;
    }
    return host.verdict == RULES_ASK && (decision.verdict != RULES_DENY || !decision.source)
               ? host
               : decision;
}

int request_explain(struct settings *const *list, size_t count, const char *action,
                    const char *target, json_t **verdict, char **error)
{
    json_auto_t *document = describe_rules(list, count);
    CLEANUP(question_done) struct question question = {0};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    struct rules_decision decision;
    int result;

    if (!read_question(action, target, &question))
        return text_fail(error, -EINVAL,
                         "write request METHOD URL or push URL REF, with an http:// or https:// "
                         "URL and a ref like refs/heads/main");
    if ((result = rules_new(document, &rules)) < 0)
        return text_fail(error, result, "cannot read the network rules: %m");
    decision = decide(rules, &question);
    *verdict = describe_decision(decision);
    if (decision.verdict == RULES_ASK && !strstr(decision.reason, RULES_NEEDS_APPROVAL))
        json_object_set_new(*verdict, "reason",
                            json_sprintf("it " RULES_NEEDS_APPROVAL ": %s", decision.reason));
    if (decision.needs_body && streq(question.method, "POST"))
        json_object_update_new(*verdict, json_pack("{sb ss+}", "dependsOnBody", true, "reason",
                                                   member_text(*verdict, "reason"),
                                                   "; a plain GraphQL body may change that"));
    return 0;
}

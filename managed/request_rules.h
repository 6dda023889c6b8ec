/*
 * Finds the rules that match an HTTP request. network_rules.h makes a verdict of them. Pure.
 *
 * Every spelling of a rule comes here as one JSON object; request_describe.h writes them:
 *   verdict            "allow", "ask" or "deny"
 *   hosts, paths       each host with each path. With no paths, every one
 *   access, methods    "read" or "write"; and a list. Each may be missing
 *   mutations          of GraphQL: all that an allow lets through, or those that a deny stops
 *   unless             objects with hosts, paths and mutations, which the rule leaves alone
 *   exact              its paths cover nothing under them
 *   key, rule, source, line, reason, managed
 */
#pragma once

#include "agent/lib/list.h"
#include "managed/domain.h"

#include <jansson.h>

/* Strongest first. */
enum rules_verdict {
    RULES_DENY,
    RULES_ASK,
    RULES_ALLOW,
    RULES_VERDICTS,
};

enum request_body {
    BODY_UNREAD,
    BODY_GRAPHQL, /* a plain GraphQL POST, whose mutations are known */
    BODY_OTHER,
};

struct request {
    const struct domain_host *host;
    uint16_t port;
    const char *method; /* NULL if it names a second one, so that it may be any */
    const char *path;   /* from request_path_read() */
    bool is_write, has_query;
    enum request_body body;
    struct list mutations;
};

/* The rule's object, and a text for the host and path that matched. The rules own both. */
struct request_match {
    const json_t *rule;
    const char *label;
};

/* Of several rules with one verdict, a managed one is given. */
struct request_matches {
    struct request_match found[RULES_VERDICTS];
    bool needs_body;     /* it was unread, and was taken for BODY_OTHER */
    bool hides_mutation; /* a rule that asks about mutations could not name them */
};

struct request_host {
    struct request_match whole[RULES_VERDICTS]; /* rules on all requests to it */
    bool has_parts;                             /* some rule needs its requests read */
    bool is_closed;                             /* an allow rule covers only a part of it */
};

struct request_rules;

/* Takes a reference to the array, which may be NULL. Gives NULL if a rule is not valid. */
struct request_rules *request_rules_new(json_t *array);
void request_rules_free(struct request_rules *rules);

/* With port 0, only rules for every port count. */
struct request_host request_rules_on_host(const struct request_rules *rules,
                                          const struct domain_host *host, uint16_t port);
struct request_matches request_rules_match(const struct request_rules *rules,
                                           const struct request *request);

/* Whether any rule is on a part of a host. */
bool request_rules_have_parts(const struct request_rules *rules);

/* Adds the plain names of the hosts that have rules on parts. */
void request_rules_list_hosts(const struct request_rules *rules, struct list *names);

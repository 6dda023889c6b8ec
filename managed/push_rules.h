/*
 * What sandbox.network.git says of a push. Pure. Its rules are an array of {host, path, push, ask,
 * delete, key, rule, source, line}, where `path` is a glob for repositories, without ".git".
 */
#pragma once

#include "managed/request_rules.h"

#define PUSH_SERVICE "/git-receive-pack"

/* Whether the host has such a rule, so that only those let a push through. */
bool push_rules_cover_host(const json_t *rules, const struct domain_host *host, uint16_t port);

/* Whether a server might take the request for a push. */
bool push_rules_is_push(const struct request *request);

/*
 * The verdict on one ref of that push. *rule is the one that decided, or else one that names the
 * repository, or else NULL. With a NULL ref it only finds the latter.
 */
enum rules_verdict push_rules_decide(const json_t *rules, const struct request *request,
                                     const char *ref, bool deletes, const json_t **rule);

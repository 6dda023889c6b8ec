/*
 * An account's network rules, as the worker applies them and `why` explains them. Pure.
 *
 * They travel as one JSON object. Each list below is an array of {pattern, key, rule, source, line,
 * reason}, where only `pattern` is required and `rule` is the text as it was written:
 *   allow, deny, deniedAddresses, reasons, approved, hostPorts
 *   ruled       the hosts that a rule on requests can let something through to
 *   exclusive   those that take no credential but the masked ones
 *   strip       here a pattern is the name of a response's header
 * `requests` is as request_rules.h says, and `git` as push_rules.h does.
 * Besides those: ask, learn, transparent, contact, parentProxy, httpProxyPort, socksProxyPort.
 * For masked credentials: plaintext, placeholders (all that were given out), secrets (an array of
 * {name, real, placeholder, hosts}, where `former` may list earlier placeholders and `into` the
 * parts of a request that get it, and an AWS key id has `aws`: {secret, sigv4}, the name of its
 * secret key and that setting) and tls
 * ({authority, extra, exclude}: the CA's certificate and key, more CAs to trust, and patterns).
 *
 * `ceiling`, unless it is missing or null, is such an object from the managed policy alone, with
 * anyHost and anyPort for lists that are unlocked. The rules then allow no more than it does. */
#pragma once

#include "managed/address.h"
#include "managed/domain.h"
#include "managed/request_rules.h"

#include <jansson.h>

/* The key and the rule of a decision that allows an unlisted host. */
#define RULES_LEARN "learn"

/* In the reason of RULES_ASK. */
#define RULES_NEEDS_APPROVAL "needs approval"

struct rules;

/* The texts may be NULL. They are static or owned by the rules. */
struct rules_decision {
    enum rules_verdict verdict;
    const char *key;
    const char *rule; /* as written, or one word for a built-in rule, such as "unlisted" */
    const char *source;
    unsigned line;
    const char *reason;
    bool needs_body; /* of a request: ask again once it is known whether that is GraphQL */
    bool needs_refs; /* it is a push, and rules_decide_push() must allow each of its refs too */
};

/* Why the proxy has to read what is sent to a destination. */
enum rules_sight {
    SIGHT_RULED = 1 << 0,
    SIGHT_EXCLUSIVE = 1 << 1,
};

/* Takes its own reference. */
int rules_new(json_t *document, struct rules **rules);
void rules_free(struct rules *rules);
void rules_freep(struct rules **rules);

/* A member of the document, or NULL. */
json_t *rules_get(const struct rules *rules, const char *name);

/* What the lists say of a destination as it was asked for. Port 0 asks about a look-up. */
struct rules_decision rules_decide(const struct rules *rules, const struct domain_host *host,
                                   uint16_t port);

/* Whether an allowed destination may be dialled at this address. `own` are the host's addresses. */
struct rules_decision rules_decide_address(const struct rules *rules,
                                           const struct in6_addr *address, uint16_t port,
                                           const struct address_set *own);

struct rules_decision rules_decide_host_port(const struct rules *rules, uint16_t port);

unsigned rules_sight(const struct rules *rules, const struct domain_host *host, uint16_t port);

/* Whether allowedDomains names the port, which then may carry what is neither TLS nor HTTP. */
bool rules_list_port(const struct rules *rules, const struct domain_host *host, uint16_t port);

/* Whether any host may have SIGHT_RULED. */
bool rules_read_requests(const struct rules *rules);

/* Adds the plain names of the hosts that have SIGHT_RULED. */
void rules_list_ruled(const struct rules *rules, struct list *names);

/* The verdict on a request, for a destination that rules_decide() allows. */
struct rules_decision rules_decide_request(const struct rules *rules,
                                           const struct request *request);

struct rules_decision rules_decide_push(const struct rules *rules, const struct request *request,
                                        const char *ref, bool deletes);

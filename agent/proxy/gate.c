#include "agent/proxy/gate.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "agent/proxy/gate_approval.h"
#include "agent/proxy/gate_record.h"
#include "agent/proxy/gate_state.h"
#include "agent/proxy/parse/exclusive.h"
#include "agent/proxy/parse/fields.h"
#include "agent/proxy/parse/graphql.h"
#include "agent/proxy/parse/head.h"
#include "agent/proxy/sight.h"
#include "agent/proxy/tls_context.h"
#include "managed/request_path.h"

#define STATUS_OK 200

struct gate *gate_new(struct connection *connection)
{
    struct gate *gate = allocate(1, sizeof(*gate));

    *gate = (struct gate){.connection = connection, .serial = connection->serial};
    LIST_INSERT_HEAD(&connection->gates, gate, link);
    return gate;
}

static void forget_rule(struct gate *gate)
{
    for (size_t i = 0; i < COUNT(gate->rule); i++)
        free(take_ptr(&gate->rule[i]));
}

static void record_allowed(struct gate *gate)
{
    if (gate->rule[1])
        gate_record(gate, &(struct rules_decision){RULES_ALLOW, gate->rule[0], gate->rule[1],
                                                   gate->rule[2]});
    forget_rule(gate);
}

void gate_free(struct gate *gate)
{
    if (!gate)
        return;
    record_allowed(gate);
    LIST_REMOVE(gate, link);
    free(gate->method);
    wipep(&gate->target);
    free((char *)gate->request.path);
    list_clear(&gate->request.mutations);
    push_clear(&gate->push);
    free(gate->question.refusal);
    list_clear(&gate->question.granted);
    buffer_clear(&gate->refusal.body);
    free(gate);
}

void gate_note_body(struct gate *gate, size_t size, bool is_last)
{
    gate->bytes_out += size;
    gate->has_sent_all |= is_last;
    if (gate->has_sent_all && gate->status)
        record_allowed(gate);
}

void gate_note_status(struct gate *gate, unsigned status)
{
    gate->status = status;
    gate_note_body(gate, 0, false);
}

static json_t *placeholders_of(const struct gate *gate)
{
    return rules_get(gate->connection->worker->rules, "placeholders");
}

static bool is_read_method(const char *method)
{
    return method && (streq(method, "GET") || streq(method, "HEAD"));
}

static void take_head(struct gate *gate, const struct gate_request *head)
{
    const struct connection *connection = gate->connection;
    struct request *request = &gate->request;

    gate->method = copy_text(head->method);
    gate->target = copy_text(head->target);
    gate->names_destination = head->names_destination;
    gate->upgrades = head->upgrades;
    gate->has_sent_all = head->is_whole;
    gate->credential = exclusive_find_other(placeholders_of(gate), head->target, head->fields);
    *request = (struct request){
        &connection->host, connection->port,
        head_overrides_method(head->target, head->fields) ? NULL : gate->method,
        request_path_read(head->target, &gate->ambiguity), .has_query = strchr(head->target, '?')};
    if (strpbrk(head->method, "abcdefghijklmnopqrstuvwxyz"))
        gate->ambiguity = "its method is not in capitals";
    if (head_overrides_place(head->fields))
        gate->ambiguity = "a header names another path or host for it";
    if (!request->method || !streq(request->method, "POST") || request->has_query ||
        !head_has_plain_json(head->fields))
        request->body = BODY_OTHER;
}

static struct rules_decision refuse_as(const char *key, const char *rule, const char *reason)
{
    return (struct rules_decision){RULES_DENY, key, rule, .reason = reason};
}

/* By what is known of the request so far. */
static struct rules_decision judge(const struct gate *gate)
{
    static char reason[200];
    const struct connection *connection = gate->connection;
    unsigned sight = sight_of(connection);

    if ((sight & SIGHT_NEIGHBOUR) && connection->host.is_address)
        return refuse_as(NULL, "address",
                         "a host with rules on requests has this address; use its name");
    if ((sight & (SIGHT_RULED | SIGHT_NEIGHBOUR)) && !gate->names_destination)
        return refuse_as(NULL, "ambiguous", "it names another host than its connection does");
    if ((sight & SIGHT_EXCLUSIVE) && gate->credential) {
        snprintf(reason, sizeof(reason),
                 "its %s is not a masked credential, and the host takes no other unless that has "
                 "exclusive = false",
                 gate->credential);
        return refuse_as("sandbox.credentials", "exclusive", reason);
    }
    if (!(sight & SIGHT_RULED)) {
        struct rules_decision decision =
            sight ? connection_decide(connection) : (struct rules_decision){0};

        decision.verdict = RULES_ALLOW;
        return decision;
    }
    return gate->ambiguity ? refuse_as(NULL, "ambiguous", gate->ambiguity)
                           : rules_decide_request(connection->worker->rules, &gate->request);
}

static int refuse(struct gate *gate, const struct rules_decision *decision,
                  struct http_answer *answer)
{
    CLEANUP(freep) char *what = gate_describe(gate);
    CLEANUP(freep) char *text = connection_explain(gate->connection, what, decision);

    gate->status = REFUSAL_DENIED;
    gate_record(gate, decision);
    http_answer_with_text(answer, REFUSAL_DENIED, text);
    return -EACCES;
}

static struct rules_decision judge_ref(const struct gate *gate, const struct push_command *command)
{
    return rules_decide_push(gate->connection->worker->rules, &gate->request, command->ref,
                             command->deletes);
}

/* git sends all of its pack before it reads an answer. */
static int refuse_after_pack(struct gate *gate, const struct gate_request *request,
                             struct http_answer *answer)
{
    buffer_clear(request->body);
    if (!request->is_whole)
        return -EAGAIN;
    *answer = gate->refusal;
    gate->refusal = (struct http_answer){0};
    return -EACCES;
}

/* `only` is the ref that an approver has refused, or NULL. A push goes whole or not at all. */
static void prepare_refusal(struct gate *gate, const struct push_command *only,
                            const struct rules_decision *its)
{
    CLEANUP(list_clear) struct list texts = {0};

    for (struct push_command *one = gate->push.commands;
         one < gate->push.commands + gate->push.count; one++) {
        struct rules_decision decision = one == only ? *its : judge_ref(gate, one);

        if (decision.verdict == RULES_DENY) {
            list_take(&texts, text_format("paddock: %s; rule: %s", decision.reason, decision.rule));
            one->refusal = texts.items[texts.count - 1];
        } else {
            decision.verdict = RULES_DENY;
            decision.reason = "another ref of this push is refused";
        }
        gate_record_push(gate, one, &decision);
    }
    if (!gate->push.wants_report) {
        http_answer_with_text(&gate->refusal, REFUSAL_DENIED,
                              "the network policy denies this push");
        return;
    }
    gate->refusal = (struct http_answer){STATUS_OK, "application/x-git-receive-pack-result"};
    push_write_refusal(&gate->push, &gate->refusal.body);
}

/* No approver is asked about a push that would be refused anyway. */
static int admit_refs(struct gate *gate)
{
    const struct push_command *end = gate->push.commands + gate->push.count, *one;

    for (one = gate->push.commands; one < end; one++)
        if (judge_ref(gate, one).verdict == RULES_DENY) {
            prepare_refusal(gate, NULL, NULL);
            return -EACCES;
        }
    for (one = gate->push.commands; one < end; one++) {
        struct rules_decision decision = judge_ref(gate, one);

        if (decision.verdict == RULES_ASK && gate_await_approval(gate, one, &decision) < 0)
            return -EINPROGRESS;
        if (decision.verdict == RULES_DENY) {
            prepare_refusal(gate, one, &decision);
            return -EACCES;
        }
    }
    for (one = gate->push.commands; one < end; one++) {
        struct rules_decision decision = judge_ref(gate, one);

        decision.reason = decision.verdict == RULES_ASK ? "an approver allowed it" : NULL;
        decision.verdict = RULES_ALLOW;
        gate_record_push(gate, one, &decision);
    }
    return 0;
}

/* Holds the request back until the body has said what the verdict needs. */
static int judge_with_body(struct gate *gate, const struct gate_request *head,
                           struct rules_decision *decision)
{
    struct request *request = &gate->request;
    size_t size = buffer_length(head->body);
    const char *problem = "its body is compressed";
    int result = -EBADMSG;

    request->is_write =
        !is_read_method(request->method) || gate->upgrades || size > 0 || !head->is_whole;
    if (is_read_method(request->method) && size == 0 && !head->is_whole &&
        (sight_of(gate->connection) & SIGHT_RULED))
        return -EAGAIN;
    if ((*decision = judge(gate)).needs_body) {
        if (!head->is_whole && size <= GRAPHQL_SIZE_MAX)
            return -EAGAIN;
        request->body =
            head->is_whole && graphql_read(buffer_data(head->body), size, &request->mutations)
                ? BODY_GRAPHQL
                : BODY_OTHER;
        if (request->body == BODY_OTHER)
            list_clear(&request->mutations);
        *decision = judge(gate);
    }
    if (!decision->needs_refs || decision->verdict == RULES_DENY || gate->has_refs)
        return 0;
    if (!head_has_encoding(head->fields))
        result = push_read(&gate->push, buffer_data(head->body), size, &problem);
    if (result == -EAGAIN && !head->is_whole)
        return result;
    gate->has_refs = result == 0;
    if (result < 0)
        *decision = refuse_as(NULL, "malformed", problem ? problem : "its list of refs has no end");
    return 0;
}

int gate_admit(struct gate *gate, const struct gate_request *request, struct http_answer *answer)
{
    struct rules_decision decision;
    int result;

    if (gate->is_admitted)
        return 0;
    if (gate->refusal.status)
        return refuse_after_pack(gate, request, answer);
    if (!gate->method)
        take_head(gate, request);
    if ((result = judge_with_body(gate, request, &decision)) < 0)
        return result;
    if (decision.verdict == RULES_ASK && (result = gate_await_approval(gate, NULL, &decision)) < 0)
        return result;
    if (decision.verdict == RULES_DENY)
        return refuse(gate, &decision, answer);
    if (decision.needs_refs && (result = admit_refs(gate)) < 0)
        return result == -EACCES ? refuse_after_pack(gate, request, answer) : result;
    gate->is_admitted = true;
    gate->rule[0] = copy_text(decision.key);
    gate->rule[1] = copy_text(decision.rule);
    gate->rule[2] = copy_text(decision.source);
    return 0;
}

void gate_filter_request(const struct gate *gate, struct buffer *fields)
{
    if (sight_of(gate->connection) & SIGHT_EXCLUSIVE)
        exclusive_drop_cookies(placeholders_of(gate), fields);
}

void gate_filter_response(const struct gate *gate, struct buffer *fields)
{
    const json_t *names = rules_get(gate->connection->worker->rules, "strip"), *name;
    CLEANUP(buffer_clear) struct buffer sent = {0};
    size_t i;

    if (json_array_size(names) > 0)
        buffer_move(&sent, fields);
    for (struct field field = {0}; fields_next(&sent, &field);) {
        bool is_stripped = false;

        json_array_foreach (names, i, name)
            is_stripped |= *field.name != ':' && member_text(name, "pattern") &&
                           head_names_are_alike(field.name, member_text(name, "pattern"));
        if (!is_stripped)
            fields_add(fields, field.name, field.value);
    }
}

static bool stands(const struct gate *gate, enum rules_verdict verdict, const char *about)
{
    return verdict == RULES_ALLOW ||
           (verdict == RULES_ASK && list_has(&gate->question.granted, about));
}

static struct rules_decision judge_again(const struct gate *gate)
{
    struct rules_decision decision = judge(gate);
    bool holds = stands(gate, decision.verdict, "") && (!decision.needs_refs || gate->has_refs);

    for (size_t i = 0; holds && decision.needs_refs && i < gate->push.count; i++)
        holds = stands(gate, judge_ref(gate, &gate->push.commands[i]).verdict,
                       gate->push.commands[i].ref);
    decision.verdict = holds ? RULES_ALLOW : RULES_DENY;
    return decision;
}

bool gates_still_allow(const struct connection *connection)
{
    struct gate *gate;

    LIST_FOREACH (gate, &connection->gates, link) {
        struct rules_decision decision =
            gate->is_admitted ? judge_again(gate) : (struct rules_decision){RULES_ALLOW};

        if (decision.verdict != RULES_DENY)
            continue;
        record_allowed(gate);
        decision.reason = "the rules changed, and the open request was ended";
        gate_record(gate, &decision);
        return false;
    }
    return true;
}

bool gates_hear(const struct connection *connection, const struct channel_packet *packet)
{
    struct gate *gate;

    LIST_FOREACH (gate, &connection->gates, link)
        if (gate_hear(gate, packet))
            return true;
    return false;
}

#include "agent/proxy/request.h"

#include "agent/proxy/dial.h"
#include "agent/proxy/gate.h"
#include "agent/proxy/own.h"
#include "agent/proxy/resolver.h"
#include "agent/proxy/sight.h"

static enum step await_approval(struct connection *connection)
{
    return stream_flush(&connection->client) ? STEP_AGAIN
           : connection->client.broken       ? STEP_ABORT
                                             : STEP_WAIT;
}

/* Only a policy that lists the address itself means the host's. */
static bool is_for_own(const struct connection *connection, const struct rules_decision *decision)
{
    struct in6_addr known[2];
    size_t count;

    if (connection->is_host_port || !own_is_meant(&connection->host))
        return false;
    count = domain_known_addresses(&connection->host, known);
    for (size_t i = 0; decision->verdict == RULES_ALLOW && i < count; i++)
        if (rules_decide_address(connection->worker->rules, &known[i], connection->port,
                                 &(struct address_set){0})
                .verdict == RULES_ALLOW)
            return false;
    return count > 0 || decision->verdict != RULES_ALLOW;
}

enum step connection_request(struct connection *connection)
{
    if (!connection->server.source)
        connection->has_address = connection->is_direct = false;

    const struct rules_decision decision = connection_decide(connection);
    const struct report_subject subject = connection_subject(connection);

    connection_set_deadline(connection, 0, NULL);
    if (connection->is_own != is_for_own(connection, &decision))
        connection_close_server(connection, false);
    if ((connection->is_own = is_for_own(connection, &decision))) {
        connection->is_direct = false;
        return own_start(connection);
    }
    if (decision.verdict == RULES_DENY)
        return connection_deny(connection, &subject, &decision);
    if (decision.verdict == RULES_ASK) {
        report_event(CHANNEL_ASK, &subject, NULL);
        return connection_continue(connection, await_approval);
    }
    if (!connection->server.source)
        return dial_start(connection);
    report_decision(&subject, &decision);
    return connection_continue_on_record(connection, connection->front->connected);
}

static enum step recheck(struct connection *connection)
{
    struct worker *worker = connection->worker;
    struct rules_decision decision = connection_decide(connection);
    struct report_subject subject = connection_subject(connection);

    if (connection->step == await_approval)
        return decision.verdict == RULES_ASK ? STEP_WAIT : connection_request(connection);
    if (decision.verdict == RULES_ALLOW && connection->is_direct && !connection->is_host_port)
        decision = rules_decide_address(worker->rules, &connection->address, connection->port,
                                        resolver_own_addresses(worker->resolver));
    if (decision.verdict == RULES_ALLOW && *connection->server_name.name) {
        subject.host = connection->server_name.name;
        decision = rules_decide(worker->rules, &connection->server_name, connection->port);
    }
    if (decision.verdict == RULES_ALLOW)
        decision = sight_decide(connection, connection->unread);
    if (decision.verdict == RULES_ALLOW && !gates_still_allow(connection))
        return STEP_ABORT;
    /* A dial may have waited for the neighbours. */
    if (decision.verdict == RULES_ALLOW)
        return connection->dial ? STEP_AGAIN : STEP_WAIT;
    decision.reason = "the rules changed, and the open connection was closed";
    report_decision(&subject, &decision);
    return STEP_ABORT;
}

void connections_recheck(struct worker *worker)
{
    for (struct connection *connection = LIST_FIRST(&worker->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->port > 0 && !connection->is_own)
            connection_run_from(connection, recheck(connection));
    }
}

static enum step apply_answer(struct connection *connection, const struct channel_packet *packet)
{
    if (packet->header.type == CHANNEL_PENDING) {
        if (connection->front->pending && !connection->knows_request)
            connection->front->pending(connection, packet->texts[TEXT_RULE]);
        connection->knows_request = true;
        return STEP_AGAIN;
    }

    const struct report_subject subject = connection_subject(connection);
    struct rules_decision decision = connection_decide(connection);

    decision.verdict = RULES_DENY;
    if (packet->texts[TEXT_REASON])
        decision.reason = packet->texts[TEXT_REASON];
    return connection_deny(connection, &subject, &decision);
}

void connections_hear(struct worker *worker, const struct channel_packet *packet)
{
    for (struct connection *connection = LIST_FIRST(&worker->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (packet->header.type != CHANNEL_VERDICT) {
            if (connection->step == await_approval &&
                streq(connection->host.name, packet->texts[TEXT_HOST]))
                connection_run_from(connection, apply_answer(connection, packet));
        } else if (gates_hear(connection, packet)) {
            if (connection->http2)
                http2_review(connection->http2);
            connection_run(connection);
        }
    }
}

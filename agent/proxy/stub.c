#include "agent/proxy/stub.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/cursor.h"
#include "agent/proxy/names.h"
#include "agent/proxy/own.h"
#include "agent/proxy/parse/dns.h"
#include "agent/proxy/report.h"

#include <limits.h>
#include <sys/socket.h>

#define LOOK_UP_QUERIES 4
#define LOOK_UP_TIME (SECOND / 10)

/* One look-up is up to four queries: two address families, without and with a search domain. */
static bool repeats_look_up(struct worker *worker, const struct dns_query *query)
{
    static struct domain_host last;
    static uint64_t started;
    static unsigned count;
    uint64_t now = 0;

    sd_event_now(worker->event, CLOCK_MONOTONIC, &now);
    if (streq(query->host.name, last.name) && now - started < LOOK_UP_TIME &&
        ++count <= LOOK_UP_QUERIES)
        return true;
    last = query->host;
    started = now;
    count = 1;
    return false;
}

static struct rules_decision decide(const struct rules *rules, const struct dns_query *query)
{
    if (!query->has_valid_host)
        return (struct rules_decision){RULES_DENY, .rule = "malformed",
                                       .reason = "the name is not a valid host name"};

    struct rules_decision decision = rules_decide(rules, &query->host, 0);
    if (decision.verdict != RULES_DENY && !json_is_true(rules_get(rules, "transparent")))
        return (struct rules_decision){
            RULES_DENY, .rule = "proxy-only",
            .reason = "this machine cannot redirect connections, so programs must use the proxy"};
    return decision;
}

static size_t answer(struct worker *worker, uint8_t packet[DNS_PACKET_MAX],
                     const struct dns_query *query)
{
    const char *last_label = strrchr(query->host.name, '.');

    /* A reverse look-up names no destination. */
    if (last_label && streq(last_label, ".arpa") && query->type == DNS_TYPE_PTR)
        return dns_answer(packet, query, DNS_NO_SUCH_NAME, NULL);
    if (query->has_valid_host && !query->host.is_address && own_is_meant(&query->host))
        return dns_answer(packet, query, DNS_NO_ERROR,
                          query->type == DNS_TYPE_A ? &(struct in_addr){htonl(INADDR_LOOPBACK)}
                                                    : NULL);

    struct rules_decision decision = decide(worker->rules, query);
    if (decision.verdict == RULES_DENY) {
        if (!repeats_look_up(worker, query))
            report_decision(&(struct report_subject){"dns", query->host.name}, &decision);
        return dns_answer(packet, query, DNS_NO_SUCH_NAME, NULL);
    }
    if (query->type != DNS_TYPE_A)
        return dns_answer(packet, query, DNS_NO_ERROR, NULL);

    struct in_addr address = names_assign(worker->names, &query->host);
    return dns_answer(packet, query, DNS_NO_ERROR, &address);
}

bool stub_serve(struct worker *worker, int fd)
{
    uint8_t packet[DNS_PACKET_MAX];
    struct sockaddr_in peer;
    socklen_t length = sizeof(peer);
    struct dns_query query;
    ssize_t size = recvfrom(fd, packet, sizeof(packet), 0, (struct sockaddr *)&peer, &length);

    if (size >= 0 && dns_read_query(packet, (size_t)size, &query) == 0)
        sendto(fd, packet, answer(worker, packet, &query), 0, (struct sockaddr *)&peer, length);
    return size >= 0;
}

static enum step hang_up(struct connection *connection)
{
    return STEP_CLOSE;
}

enum step stub_serve_stream(struct connection *connection)
{
    struct stream *client = &connection->client;
    const void *data = buffer_data(&client->in);
    struct cursor input = {data, data ? buffer_length(&client->in) : 0};
    struct cursor message = cursor_counted(&input, 2);
    uint8_t packet[DNS_PACKET_MAX];
    struct dns_query query;

    if (client->broken)
        return STEP_ABORT;
    if (buffer_length(&client->out) > 0)
        return stream_flush(client) ? STEP_AGAIN : STEP_WAIT;
    if (message.fell_short)
        return stream_fill(client) ? STEP_AGAIN : client->ended ? STEP_CLOSE : STEP_WAIT;
    if (dns_read_query(message.data, message.left, &query) < 0)
        return connection_finish(connection);
    memcpy(packet, message.data, query.length);
    buffer_consume(&client->in, 2 + message.left);

    size_t size = answer(connection->worker, packet, &query);
    buffer_add(&client->out, &(uint16_t){htons((uint16_t)size)}, 2);
    buffer_add(&client->out, packet, size);
    connection_set_deadline(connection, WORKER_HANDSHAKE_SECONDS, hang_up);
    return STEP_AGAIN;
}

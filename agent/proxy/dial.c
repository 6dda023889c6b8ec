#include "agent/proxy/dial.h"

#include "agent/proxy/neighbours.h"
#include "agent/proxy/resolver.h"
#include "agent/proxy/sight.h"
#include "agent/proxy/upstream.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#define ATTEMPT_SECONDS 4 /* while there are other addresses to try */
#define KEEPALIVE_SECONDS 300

struct dial {
    struct upstream upstream;
    struct lookup *lookup;
    size_t next;
    int error; /* of the last attempt; 0 if there was none */
};

static void dial_free(struct connection *connection)
{
    resolver_release(connection->dial->lookup);
    explicit_bzero(&connection->dial->upstream, sizeof(struct upstream));
    free(take_ptr(&connection->dial));
}

static void report_outcome(struct connection *connection, const char *problem)
{
    const struct report_subject subject = connection_subject(connection);
    struct rules_decision decision = connection_decide(connection);

    decision.reason = problem;
    if (decision.verdict == RULES_ALLOW)
        report_decision(&subject, &decision);
    dial_free(connection);
}

static void cancel(struct connection *connection)
{
    report_outcome(connection, "the connection ended before the server answered");
}

static enum step fail(struct connection *connection, const char *problem)
{
    char authority[DOMAIN_AUTHORITY_MAX];
    bool at_upstream =
        connection->dial->upstream.kind != UPSTREAM_NONE && connection->dial->upstream.stage == 0;

    report_outcome(connection, problem);
    domain_authority_format(connection->host.name, connection->port, authority);
    return connection_refuse(
        connection, REFUSAL_UNREACHABLE, "%s is allowed, but %s: %s", authority,
        at_upstream ? "the next proxy cannot be reached" : "cannot be reached", problem);
}

static enum step time_out(struct connection *connection)
{
    return fail(connection, strerror(ETIMEDOUT));
}

static enum step succeed(struct connection *connection)
{
    const struct upstream *upstream = &connection->dial->upstream;

    if (connection->is_direct && (sight_of(connection) & SIGHT_RULED))
        neighbours_add(connection->worker->neighbours, &connection->address);
    connection->via_http_proxy = upstream->kind == UPSTREAM_HTTP && upstream->stage == 0;
    buffer_clear(&connection->proxy_fields);
    if (connection->via_http_proxy)
        upstream_authorize(upstream, &connection->proxy_fields);
    report_outcome(connection, NULL);
    connection_set_deadline(connection, 0, NULL);
    return connection_continue_on_record(connection, connection->front->connected);
}

static enum step await_handshake(struct connection *connection)
{
    const char *problem;
    int result = upstream_handshake(&connection->dial->upstream, connection, &problem);

    if (result == -EAGAIN)
        return STEP_WAIT;
    return result < 0 ? fail(connection, problem) : succeed(connection);
}

static step_fn try_next_address;

static enum step abandon_attempt(struct connection *connection, int error)
{
    connection->dial->error = error;
    connection_close_server(connection, false);
    return connection_continue(connection, try_next_address);
}

static enum step attempt_too_slow(struct connection *connection)
{
    return abandon_attempt(connection, ETIMEDOUT);
}

static enum step await_connection(struct connection *connection)
{
    enum upstream_kind kind = connection->dial->upstream.kind;
    int error = ECONNRESET;

    if (connection->client.broken)
        return STEP_ABORT;
    if (!connection->server.writable)
        return STEP_WAIT;
    if (connection->server.broken) {
        getsockopt(connection->server.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(int)});
        /* A server that accepts, says why not and hangs up has still been reached. */
        if (error != ECONNRESET && error != EPIPE)
            return abandon_attempt(connection, error ? error : ECONNREFUSED);
    }
    if (kind == UPSTREAM_NONE || (kind == UPSTREAM_HTTP && connection->front->forwards_http))
        return succeed(connection);
    connection_set_deadline(connection, WORKER_DIAL_SECONDS, time_out);
    return connection_continue(connection, await_handshake);
}

static int start_connecting(const struct in6_addr *address, uint16_t port)
{
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    CLEANUP(closep)
    int fd = socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    if (stream_connect(fd, address, port) < 0)
        return -errno;
    return take_fd(&fd);
}

static struct rules_decision check_address(struct connection *connection,
                                           const struct in6_addr *address)
{
    struct worker *worker = connection->worker;

    return rules_decide_address(worker->rules, address, connection->port,
                                resolver_own_addresses(worker->resolver));
}

static enum step deny_address(struct connection *connection, struct in6_addr address)
{
    const struct rules_decision decision = check_address(connection, &address);
    struct report_subject subject = connection_subject(connection);

    subject.address = &address;
    dial_free(connection);
    return connection_deny(connection, &subject, &decision);
}

static enum step try_next_address(struct connection *connection)
{
    struct dial *dial = connection->dial;
    const struct lookup *lookup = dial->lookup;
    bool direct = dial->upstream.kind == UPSTREAM_NONE;

    if (!lookup->finished || !neighbours_are_known(connection->worker->neighbours))
        return connection->client.broken ? STEP_ABORT : STEP_WAIT;
    if (lookup->failure)
        return fail(connection, lookup->failure);
    if (dial->next == lookup->count)
        return dial->error ? fail(connection, strerror(dial->error))
                           : deny_address(connection, lookup->addresses[0]);

    const struct in6_addr *address = &lookup->addresses[dial->next++];
    if (direct && !connection->is_host_port &&
        check_address(connection, address).verdict != RULES_ALLOW)
        return STEP_AGAIN;
    connection->address = *address;
    connection->has_address = true;
    connection->is_direct = direct;

    int fd = start_connecting(address, direct ? connection->port : dial->upstream.port);
    int result = fd < 0 ? fd : connection_open_server(connection, fd);
    if (result < 0) {
        /* That this machine has no IPv6 says less than why IPv4 failed. */
        dial->error = dial->error ? dial->error : -result;
        return STEP_AGAIN;
    }
    connection_set_deadline(connection,
                            dial->next < lookup->count ? ATTEMPT_SECONDS : WORKER_DIAL_SECONDS,
                            attempt_too_slow);
    return connection_continue(connection, await_connection);
}

static void on_resolved(void *userdata)
{
    connection_run(userdata);
}

static struct lookup *look_up(struct connection *connection, const struct domain_host *host)
{
    struct lookup known = {.finished = true};

    known.count = domain_known_addresses(host, known.addresses);
    if (known.count == 0)
        return resolver_look_up(connection->worker->resolver, host->name, on_resolved, connection);
    return memcpy(allocate(1, sizeof(known)), &known, sizeof(known));
}

enum step dial_start(struct connection *connection)
{
    struct dial *dial = connection->dial = allocate(1, sizeof(*dial));
    struct in6_addr known[2];

    connection->cancel_dial = cancel;
    if (!connection->is_host_port &&
        upstream_choose(connection->worker->rules, streq(connection->front->route, "socks"),
                        &dial->upstream) < 0)
        return fail(connection, "parentProxy has a user or password of more than 255 bytes");
    /* An upstream proxy resolves names itself, but an address can be checked here. */
    if (dial->upstream.kind != UPSTREAM_NONE &&
        domain_known_addresses(&connection->host, known) > 0 &&
        check_address(connection, &known[0]).verdict != RULES_ALLOW)
        return deny_address(connection, known[0]);
    dial->lookup = look_up(connection, dial->upstream.kind == UPSTREAM_NONE ? &connection->host
                                                                            : &dial->upstream.host);
    connection_set_deadline(connection, WORKER_DIAL_SECONDS, time_out);
    return connection_continue(connection, try_next_address);
}

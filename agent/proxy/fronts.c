#include "agent/proxy/fronts.h"

#include "agent/proxy/exchange.h"
#include "agent/proxy/http_proxy.h"
#include "agent/proxy/names.h"
#include "agent/proxy/parse/dns.h"
#include "agent/proxy/parse/socks.h"
#include "agent/proxy/stub.h"
#include "agent/proxy/tunnel.h"
#include "agent/proxy/upstream.h"

#include <linux/netfilter_ipv4.h>

static enum step socks_connected(struct connection *connection)
{
    socks_write_message(&connection->client.out, SOCKS_SUCCEEDED, NULL, 0);
    return tunnel_start(connection);
}

static void socks_refuse(struct connection *connection, enum refusal refusal, const char *text)
{
    enum socks_status status = refusal == REFUSAL_DENIED        ? SOCKS_NOT_ALLOWED
                               : refusal == REFUSAL_UNREACHABLE ? SOCKS_UNREACHABLE
                               : refusal == REFUSAL_MALFORMED   ? SOCKS_BAD_COMMAND
                                                                : SOCKS_FAILED;

    socks_write_message(&connection->client.out, status, NULL, 0);
}

static const struct front socks_front = {"socks", socks_connected, socks_refuse};
static const struct front transparent_front = {"transparent", tunnel_start};
static const struct front host_port_front = {"host-port", tunnel_start};
static const struct front dns_front = {"dns"};

static enum step read_more(struct connection *connection)
{
    if (stream_flush(&connection->client) || stream_fill(&connection->client))
        return STEP_AGAIN;
    return connection->client.ended ? STEP_CLOSE : STEP_WAIT;
}

static enum step read_socks_request(struct connection *connection)
{
    struct buffer *in = &connection->client.in;
    struct socks_message request;
    int length = socks_read_message(buffer_data(in), buffer_length(in), &request);

    if (length == -EAGAIN)
        return read_more(connection);
    if (length < 0 || request.code != SOCKS_CONNECT)
        return connection_refuse(connection, REFUSAL_MALFORMED, "only CONNECT is served");
    buffer_consume(in, (size_t)length);
    if (!request.has_valid_host || request.port == 0)
        return connection_deny_malformed(connection, request.host.name);
    connection->host = request.host;
    connection->port = request.port;
    if (request.host.is_address)
        names_find(connection->worker->names, &request.host.address, &connection->host);
    return connection_request(connection);
}

static enum step read_socks_greeting(struct connection *connection)
{
    struct stream *client = &connection->client;
    enum socks_method method;
    int length = socks_read_greeting(buffer_data(&client->in), buffer_length(&client->in), &method);

    if (length < 0)
        return length == -EAGAIN ? read_more(connection) : STEP_ABORT;
    buffer_consume(&client->in, (size_t)length);
    buffer_add(&client->out, (uint8_t[]){SOCKS_VERSION, method}, 2);
    return method == SOCKS_NO_METHOD ? connection_finish(connection)
                                     : connection_continue(connection, read_socks_request);
}

/* Either proxy port serves either protocol. */
static enum step start_proxy(struct connection *connection)
{
    const struct buffer *in = &connection->client.in;

    if (buffer_length(in) == 0)
        return read_more(connection);
    if (*buffer_data(in) != SOCKS_VERSION)
        return http_proxy_start(connection);
    connection->front = &socks_front;
    return connection_continue(connection, read_socks_greeting);
}

static enum step start_transparent(struct connection *connection)
{
    struct sockaddr_in wanted;

    if (getsockopt(connection->client.fd, SOL_IP, SO_ORIGINAL_DST, &wanted,
                   &(socklen_t){sizeof(wanted)}) < 0)
        return STEP_ABORT;

    struct in6_addr address = address_from_ipv4(&wanted.sin_addr);
    if (!names_find(connection->worker->names, &address, &connection->host))
        domain_host_from_address(&address, &connection->host);
    connection->port = ntohs(wanted.sin_port);
    if (connection->port == 0)
        return connection_deny_malformed(connection, connection->host.name);
    /* Many proxies tunnel only to port 443. */
    if (connection->port == HTTP_DEFAULT_PORT && upstream_is_http(connection->worker->rules) &&
        connection_decide(connection).verdict == RULES_ALLOW)
        return http_proxy_start_redirected(connection);
    return connection_request(connection);
}

static enum step start_host_port(struct connection *connection)
{
    struct sockaddr_in6 own = {0}; /* The port is in the same place for IPv4. */

    if (getsockname(connection->client.fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)}) < 0)
        return STEP_ABORT;
    connection->host = (struct domain_host){"localhost"};
    connection->port = ntohs(own.sin6_port);
    connection->is_host_port = true;
    return connection_request(connection);
}

void fronts_accept(struct worker *worker, enum channel_role role, int fd)
{
    if (role == ROLE_PROXY)
        connection_accept(worker, fd, &http_front, start_proxy);
    else if (role == ROLE_TRANSPARENT)
        connection_accept(worker, fd, &transparent_front, start_transparent);
    else if (role == ROLE_RESOLVER_TCP &&
             rules_decide_host_port(worker->rules, DNS_PORT).verdict != RULES_ALLOW)
        connection_accept(worker, fd, &dns_front, stub_serve_stream);
    else
        connection_accept(worker, fd, &host_port_front, start_host_port);
}

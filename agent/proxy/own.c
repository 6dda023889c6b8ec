#include "agent/proxy/own.h"

#include <limits.h>
#include <sys/socket.h>

static bool is_loopback(const struct in6_addr *address)
{
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

bool own_is_meant(const struct domain_host *host)
{
    char name[HOST_NAME_MAX + 1] = "";
    struct in6_addr known[2];

    if (domain_known_addresses(host, known) > 0)
        return is_loopback(&known[0]);
    gethostname(name, sizeof(name));
    if (strcasecmp(host->name, name) == 0)
        return true;
    name[strcspn(name, ".")] = '\0';
    return strcasecmp(host->name, name) == 0;
}

static enum step await_socket(struct connection *connection)
{
    return connection->client.broken ? STEP_ABORT : STEP_WAIT;
}

static enum step try_address(struct connection *connection, const struct in6_addr *address)
{
    connection->address = *address;
    report_need_of_socket(connection->serial, IN6_IS_ADDR_V4MAPPED(address) ? AF_INET : AF_INET6);
    return connection_continue(connection, await_socket);
}

/* A name stands for both loopback addresses. */
static enum step fail(struct connection *connection)
{
    connection_close_server(connection, false);
    if (!connection->host.is_address && IN6_IS_ADDR_V4MAPPED(&connection->address))
        return try_address(connection, &in6addr_loopback);
    return connection_refuse(connection, REFUSAL_UNREACHABLE,
                             "%s is the sandbox itself, where nothing listens on port %u; a port "
                             "of the host's belongs in hostPorts",
                             connection->host.name, connection->port);
}

static enum step await_connection(struct connection *connection)
{
    if (!connection->server.writable)
        return await_socket(connection);
    if (connection->server.broken)
        return fail(connection);
    connection_set_deadline(connection, 0, NULL);
    return connection_continue(connection, connection->front->connected);
}

enum step own_start(struct connection *connection)
{
    const struct in6_addr loopback = address_from_ipv4(&(struct in_addr){htonl(INADDR_LOOPBACK)});

    connection->via_http_proxy = false;
    buffer_clear(&connection->proxy_fields);
    if (connection->server.source)
        return connection_continue(connection, connection->front->connected);
    connection_set_deadline(connection, WORKER_DIAL_SECONDS, connection_too_slow);
    return try_address(connection,
                       connection->host.is_address ? &connection->host.address : &loopback);
}

void own_take_socket(struct worker *worker, const struct channel_header *order, int fd)
{
    CLEANUP(closep) int socket = fd;
    struct connection *connection;

    LIST_FOREACH (connection, &worker->connections, link)
        if (connection->serial == order->number && connection->step == await_socket)
            break;
    if (!connection)
        return;
    if (socket < 0 || stream_connect(socket, &connection->address, connection->port) < 0 ||
        connection_open_server(connection, take_fd(&socket)) < 0)
        connection_run_from(connection, fail(connection));
    else
        connection_run_from(connection, connection_continue(connection, await_connection));
}

#include "agent/proxy/sight.h"

#include "agent/proxy/neighbours.h"
#include "agent/proxy/tls_context.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443

unsigned sight_of(const struct connection *connection)
{
    const struct worker *worker = connection->worker;
    unsigned sight = connection->is_host_port || connection->is_own
                         ? 0
                         : rules_sight(worker->rules, &connection->host, connection->port);

    if (connection->is_direct && !connection->is_host_port && !(sight & SIGHT_RULED) &&
        neighbours_have(worker->neighbours, &connection->address))
        sight |= SIGHT_NEIGHBOUR;
    return sight;
}

static const char *object(const struct connection *connection, enum unread unread)
{
    const struct worker *worker = connection->worker;
    const struct domain_host *host = &connection->host;
    uint16_t port = connection->port;
    unsigned sight = sight_of(connection);
    /* An address has no other name that it could stand for. */
    bool is_ruled = (sight & SIGHT_RULED) || ((sight & SIGHT_NEIGHBOUR) && host->is_address);

    if (*connection->server_name.name &&
        (sight || rules_sight(worker->rules, &connection->server_name, port)))
        return "the TLS hello names another host than the tunnel, and requests to one of them must "
               "be read";
    if (!sight || unread == UNREAD_NOTHING)
        return NULL;
    if (unread == UNREAD_TLS && tls_context_excludes(worker->tls_context, host, port))
        return is_ruled
                   ? "requests to the host must be read, but it is in tlsTerminate.excludeDomains"
                   : NULL;
    if (unread == UNREAD_OTHER && port != HTTP_PORT && port != HTTPS_PORT &&
        (!is_ruled || rules_list_port(worker->rules, host, port)))
        return NULL;
    return "requests to the host must be read, and this connection hides them; another protocol "
           "needs its port in allowedDomains";
}

struct rules_decision sight_decide(const struct connection *connection, enum unread unread)
{
    const char *objection = object(connection, unread);

    return objection
               ? (struct rules_decision){RULES_DENY, .rule = "unreadable", .reason = objection}
               : (struct rules_decision){RULES_ALLOW};
}

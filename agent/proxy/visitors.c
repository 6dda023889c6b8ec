#include "agent/proxy/visitors.h"

#include "agent/proxy/relay.h"

static const struct front published_front = {"published", relay_step};

static enum step announce(struct connection *connection)
{
    const struct report_subject subject = {published_front.route, "localhost", connection->visited,
                                           .serial = connection->serial, .ends = ""};
    char rule[32];

    snprintf(rule, sizeof(rule), "hostPort %u", connection->published);
    report_decision(&subject,
                    &(struct rules_decision){RULES_ALLOW, "sandbox.network.publishPorts", rule});
    connection_set_deadline(connection, 0, NULL);
    return connection_continue_on_record(connection, relay_step);
}

static void join(struct worker *worker, const struct channel_header *order, int inner, int *outer)
{
    struct connection *connection = connection_new(worker, inner, &published_front, announce);

    if (!connection)
        return;
    connection->published = order->number;
    connection->visited = order->port;
    if (connection_open_server(connection, take_fd(outer)) < 0)
        connection_abort(connection);
    else
        connection_run(connection);
}

void visitors_hear(struct worker *worker, const struct channel_header *order, int fd)
{
    static int waiting = -1;

    if (order->type == CHANNEL_VISITED)
        join(worker, order, fd, &waiting);
    closep(&waiting);
    if (order->type == CHANNEL_VISITOR)
        waiting = fd;
    for (struct connection *connection = LIST_FIRST(&worker->connections), *next;
         connection && order->type == CHANNEL_UNPUBLISHED; connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->published == order->number)
            connection_abort(connection);
    }
}

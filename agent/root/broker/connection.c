#include "agent/root/broker/connection.h"

#include "agent/lib/text.h"
#include "agent/root/broker/approvals.h"

#include <fcntl.h>

#define CONNECTIONS_MAX 1024
#define UNREAD_MAX 256
#define FOLLOW_UP_LENGTH_MAX 256
#define PATIENCE (10 * SECOND)

void connection_close(struct connection *connection)
{
    struct broker *broker = connection->broker;

    if (connection->on_close)
        connection->on_close(connection);
    approvals_withdraw(connection->approval);
    sd_event_source_disable_unref(connection->io);
    sd_event_source_disable_unref(connection->deadline);
    sd_event_source_disable_unref(connection->monitor);
    wire_clear(&connection->input);
    wire_clear(&connection->output);
    closep(&connection->fd);
    closep(&connection->process);
    closep(&connection->failure);
    free(connection->directory);
    free(connection->login_user);
    free(connection->command);
    LIST_REMOVE(connection, link);
    free(connection);
    broker->n_connections--;
    broker_review(broker);
}

static int on_deadline(sd_event_source *source, uint64_t now, void *data)
{
    struct connection *connection = data;

    if (connection->unread)
        flood_record_refusal(connection->broker, "the request was not finished in 10 seconds");
    connection_close(connection);
    return 0;
}

static void wait_for(struct connection *connection, uint32_t events, bool limited)
{
    if (!limited)
        connection->deadline = sd_event_source_disable_unref(connection->deadline);
    if (sd_event_source_set_io_events(connection->io, events) < 0 ||
        (limited && !connection->deadline &&
         broker_set_timer(connection->broker, &connection->deadline, PATIENCE, on_deadline,
                          connection) < 0))
        connection_close(connection);
}

static void flush(struct connection *connection)
{
    int result = wire_send(connection->fd, &connection->output);

    if (result == -EAGAIN) {
        wait_for(connection, EPOLLOUT, true);
    } else if (result < 0 || !connection->on_close) {
        connection_close(connection);
    } else {
        wire_clear(&connection->output);
        wait_for(connection, EPOLLIN, false);
    }
}

void connection_answer(struct connection *connection, struct wire_message *answer)
{
    if (connection->on_message)
        wire_clear(&connection->input);
    connection->output = *answer;
    *answer = (struct wire_message){0};
    flush(connection);
}

void connection_decline(struct connection *connection, const char *reason)
{
    CLEANUP(freep) char *safe = text_escape(reason ? reason : "out of memory");
    struct wire_message answer = WIRE_MESSAGE(WIRE_REFUSED);

    wire_add(&answer, WIRE_TEXT, safe);
    connection_answer(connection, &answer);
}

void connection_report(struct connection *connection, json_t *report)
{
    CLEANUP(freep) char *text = json_dumps(report, JSON_COMPACT | JSON_ENCODE_ANY);
    struct wire_message answer = WIRE_MESSAGE(WIRE_DONE);

    json_decref(report);
    if (!text) {
        connection_decline(connection, "cannot make the report");
        return;
    }
    wire_add(&answer, WIRE_TEXT, text);
    connection_answer(connection, &answer);
}

void connection_notice(struct connection *connection, const char *text, int seconds)
{
    CLEANUP(wire_clear) struct wire_message notice = WIRE_MESSAGE(WIRE_NOTICE);
    CLEANUP(freep) char *safe = text ? text_escape(text) : NULL;

    wire_add(&notice, WIRE_TEXT, safe);
    if (seconds > 0)
        wire_add_number(&notice, WIRE_NUMBER, seconds);
    wire_send(connection->fd, &notice);
}

void connection_stop_listening(struct connection *connection)
{
    connection->io = sd_event_source_disable_unref(connection->io);
    wire_clear(&connection->input);
}

static void refuse_unread(struct connection *connection, const char *reason)
{
    connection->unread = false;
    flood_record_refusal(connection->broker, reason);
    connection_decline(connection, reason);
}

/* Only a request that has begun takes memory. Under load, many callers connect and then wait. */
static size_t count_unfinished(const struct broker *broker)
{
    const struct connection *connection;
    size_t count = 0;

    LIST_FOREACH (connection, &broker->connections, link)
        count += connection->unread && connection->input.progress > 0;
    return count;
}

static void receive(struct connection *connection)
{
    connection_fn *handle = connection->on_message;
    int result = handle ? wire_receive(connection->fd, &connection->input, connection->input_limit)
                        : -ECONNRESET;

    if (result == -EAGAIN && connection->unread && connection->peer.uid != 0 &&
        count_unfinished(connection->broker) > UNREAD_MAX) {
        refuse_unread(connection, "the account has 256 unfinished requests open; close them");
    } else if (result == -EAGAIN) {
        wait_for(connection, EPOLLIN, connection->unread);
    } else if (connection->unread && result == -EMSGSIZE) {
        refuse_unread(connection, "the command and its environment are larger than 4 MiB");
    } else if (connection->unread && result == -EPROTONOSUPPORT) {
        refuse_unread(connection, "the request is of an unknown version; restart paddockd");
    } else if (result < 0 || connection->input.n_fds > 0) {
        if (connection->unread && result != -ECONNRESET)
            flood_record_refusal(connection->broker, "the request cannot be read");
        connection_close(connection);
    } else {
        broker_review(connection->broker);
        connection->deadline = sd_event_source_disable_unref(connection->deadline);
        connection->unread = false;
        connection->on_message = NULL;
        connection->input_limit = FOLLOW_UP_LENGTH_MAX;
        handle(connection);
    }
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct connection *connection = data;

    if (connection->output.header.type != 0)
        flush(connection);
    else
        receive(connection);
    return 0;
}

bool connection_any_unread(const struct broker *broker)
{
    const struct connection *connection;

    LIST_FOREACH (connection, &broker->connections, link)
        if (connection->unread)
            return true;
    return false;
}

void connection_accept(struct broker *broker, int fd, bool is_approver)
{
    struct connection *connection = malloc(sizeof(*connection));
    socklen_t size = sizeof(connection->peer);

    if (!connection) {
        close(fd);
        return;
    }
    *connection = (struct connection){.broker = broker,
                                      .fd = fd,
                                      .input_limit = REQUEST_LENGTH_MAX,
                                      .on_message = request_dispatch,
                                      .is_approver = is_approver,
                                      .unread = true,
                                      .process = -1,
                                      .failure = -1};
    LIST_INSERT_HEAD(&broker->connections, connection, link);
    broker->n_connections++;
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &connection->peer, &size) < 0 ||
        (connection->peer.uid != 0 && connection->peer.uid != broker->uid && !is_approver) ||
        sd_event_add_io(broker->event, &connection->io, fd, EPOLLIN, on_io, connection) < 0)
        connection_close(connection);
    else if (connection->peer.uid != 0 && broker->n_connections > CONNECTIONS_MAX)
        refuse_unread(connection, "the account has 1024 commands open; end some of them");
    else
        receive(connection);
}

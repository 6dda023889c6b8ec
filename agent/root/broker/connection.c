#include "agent/root/broker/connection.h"

#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/broker/flood.h"

#include <fcntl.h>
#include <limits.h>

#define CONNECTIONS_MAX 1024
#define UNREAD_MAX 256
#define FOLLOW_UP_LENGTH_MAX 256
#define ANCESTORS_MAX 64
#define PATIENCE (10 * SECOND)

void connection_close(struct connection *connection)
{
    struct broker *broker = connection->broker;

    if (connection->on_close)
        connection->on_close(connection);
    if (connection->on_session_end)
        connection->on_session_end(connection);
    if (connection->approval)
        connection->on_leave(connection);
    if (connection->step)
        TAILQ_REMOVE(&broker->parked, connection, queue);
    if (broker->jobs.asker == connection)
        broker->jobs.asker = NULL;
    if (broker->limits.asker == connection)
        broker->limits.asker = NULL;
    if (connection->view)
        broker_want(broker, WANT_RECONCILE, SOON);
    sd_event_source_disable_unref(connection->io);
    sd_event_source_disable_unref(connection->deadline);
    sd_event_source_disable_unref(connection->monitor);
    wire_clear(&connection->input);
    wire_clear(&connection->output);
    closep(&connection->fd);
    closep(&connection->process);
    closep(&connection->failure);
    wire_clear(&connection->verdict.message);
    free(connection->verdict.error);
    free(connection->limit_error);
    free(connection->directory);
    free(connection->service);
    free(connection->unit);
    free(connection->login_user);
    free(connection->command);
    LIST_REMOVE(connection, link);
    free(connection);
    broker->n_connections--;
    broker_wake(broker);
}

void connection_stay(struct connection *connection)
{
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
         loop_set_timer(connection->broker->event, &connection->deadline, PATIENCE, on_deadline,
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
    wire_move(&connection->output, answer);
    flush(connection);
}

void connection_decline(struct connection *connection, const char *reason)
{
    CLEANUP(freep) char *safe = text_escape(reason ? reason : strerror(EIO));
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
        broker_wake(connection->broker);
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
    else if (connection->step && !(events & EPOLLHUP))
        sd_event_source_set_io_events(source, 0); /* it may only have ended its own half */
    else
        receive(connection);
    return 0;
}

void connection_park(struct connection *connection, connection_fn *step)
{
    connection->step = step;
    TAILQ_INSERT_TAIL(&connection->broker->parked, connection, queue);
}

static int on_impatience(sd_event_source *source, uint64_t now, void *connection)
{
    connection_resume(connection);
    return 0;
}

void connection_park_briefly(struct connection *connection, connection_fn *step, uint64_t patience)
{
    connection_park(connection, step);
    if (loop_set_timer(connection->broker->event, &connection->deadline, patience, on_impatience,
                       connection) < 0)
        connection_close(connection);
}

void connection_resume(struct connection *connection)
{
    connection_fn *step = connection->step;

    connection->step = NULL;
    connection->deadline = sd_event_source_disable_unref(connection->deadline);
    TAILQ_REMOVE(&connection->broker->parked, connection, queue);
    step(connection);
}

/* One that is parked again goes to the end, so the count is what ends a round. */
void connection_resume_parked(struct broker *broker)
{
    const struct connection *connection;
    size_t count = 0;

    TAILQ_FOREACH (connection, &broker->parked, queue)
        count++;
    while (count-- > 0 && !broker_is_occupied(broker) && !TAILQ_EMPTY(&broker->parked))
        connection_resume(TAILQ_FIRST(&broker->parked));
}

bool connection_any_unanswered(const struct broker *broker)
{
    const struct connection *connection;

    LIST_FOREACH (connection, &broker->connections, link)
        if (connection->unread)
            return true;
    return !TAILQ_EMPTY(&broker->parked);
}

bool connection_any_confined(const struct broker *broker)
{
    const struct connection *connection;

    LIST_FOREACH (connection, &broker->connections, link)
        if (connection->view)
            return true;
    return false;
}

const struct connection *connection_above(const struct broker *broker, pid_t pid,
                                          bool only_approved)
{
    const struct connection *connection;
    pid_t monitor;

    for (int i = 0; pid > 1 && i < ANCESTORS_MAX; i++, pid = process_parent(pid))
        LIST_FOREACH (connection, &broker->connections, link)
            if ((connection->covers || !only_approved) &&
                ((only_approved && connection->peer.pid == pid) ||
                 (connection->monitor &&
                  sd_event_source_get_child_pid(connection->monitor, &monitor) >= 0 &&
                  monitor == pid)))
                return connection;
    return NULL;
}

char *connection_directory_of(int process)
{
    char path[PATH_MAX] = "";
    ssize_t length = readlinkat(process, "cwd", path, sizeof(path));
    struct stat folder;

    /* The name of a removed folder, with " (deleted)" after it, may be another's. */
    if (fstatat(process, "cwd", &folder, 0) == 0 && folder.st_nlink == 0)
        return NULL;
    return length > 0 && (size_t)length < sizeof(path) && *path == '/' ? strdup(path) : NULL;
}

int connection_check_record(int result, char **error)
{
    if (result >= 0)
        return 0;
    return text_fail(error, result,
                     "cannot write the audit record to journald or to " PADDOCK_LOG_DIR
                     "/audit.jsonl (%m); ask an administrator to start journald or free the disk");
}

bool connection_is_from_doctor(const struct connection *connection)
{
    struct stat parent, program, own;
    char path[32];
    int length = snprintf(path, sizeof(path), "/proc/%d/exe", process_parent(connection->peer.pid));

    if (stat(path, &program) < 0 || stat(PADDOCK_BIN_DIR "/paddock", &own) < 0)
        return false;
    path[length - strlen("/exe")] = '\0';
    return program.st_dev == own.st_dev && program.st_ino == own.st_ino &&
           stat(path, &parent) == 0 && parent.st_uid == 0;
}

void connection_read_request(struct connection *connection)
{
    if (sd_event_add_io(connection->broker->event, &connection->io, connection->fd, EPOLLIN, on_io,
                        connection) < 0)
        connection_close(connection);
    else if (connection->peer.uid != 0 && connection->broker->n_connections > CONNECTIONS_MAX)
        refuse_unread(connection, "the account has 1024 commands open; end some of them");
    else
        receive(connection);
}

void connection_accept(struct broker *broker, int fd, pid_t origin, connection_fn *vet)
{
    struct connection *connection = allocate(1, sizeof(*connection));
    socklen_t size = sizeof(connection->peer);

    *connection = (struct connection){.broker = broker,
                                      .fd = fd,
                                      .origin = origin,
                                      .input_limit = REQUEST_LENGTH_MAX,
                                      .on_message = broker->dispatch,
                                      .is_approver = vet,
                                      .asked_at = clock_now(CLOCK_MONOTONIC),
                                      .unread = true,
                                      .process = -1,
                                      .failure = -1};
    LIST_INSERT_HEAD(&broker->connections, connection, link);
    broker->n_connections++;
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &connection->peer, &size) < 0 ||
        (connection->peer.uid != 0 && connection->peer.uid != broker->uid && !vet))
        connection_close(connection);
    else if (vet)
        vet(connection);
    else
        connection_read_request(connection);
}

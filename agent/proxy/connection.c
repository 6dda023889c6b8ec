#include "agent/proxy/connection.h"

#include "agent/lib/text.h"
#include "agent/proxy/parse/http2.h"

#include <linux/netfilter_ipv4.h>
#include <netdb.h>
#include <stdarg.h>

#define STEPS_PER_TURN 32
#define LINGER_SECONDS 2
#define REFUSING_MAX 32 /* connections past the limit that are kept until they are told so */

static uint32_t new_serial(void)
{
    static uint32_t last;

    return ++last ? last : ++last;
}

/* An attempt to dial that has carried nothing is part of the next one. */
void connection_close_server(struct connection *connection, bool abort)
{
    struct stream *server = &connection->server;

    if (server->n_read + server->n_written > 0) {
        report_close(connection->serial, server->n_read, server->n_written);
        connection->serial = new_serial();
    }
    stream_close(server, abort);
}

/* As the client's kernel has them, so with the destination from before any redirect. */
static void describe_ends(int fd, char *text, size_t size)
{
    struct sockaddr_storage ends[2] = {0};
    char names[2][INET6_ADDRSTRLEN] = {""}, ports[2][8] = {""};

    getpeername(fd, (struct sockaddr *)&ends[0], &(socklen_t){sizeof(*ends)});
    if (getsockopt(fd, SOL_IP, SO_ORIGINAL_DST, &ends[1], &(socklen_t){sizeof(*ends)}) < 0)
        getsockname(fd, (struct sockaddr *)&ends[1], &(socklen_t){sizeof(*ends)});
    for (size_t i = 0; i < COUNT(ends); i++)
        getnameinfo((struct sockaddr *)&ends[i], sizeof(*ends), names[i], sizeof(*names), ports[i],
                    sizeof(*ports), NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, size, "%s %s %s %s", names[0], ports[0], names[1], ports[1]);
}

static void connection_free(struct connection *connection, bool abort)
{
    struct worker *worker = connection->worker;

    if (connection->dial)
        connection->cancel_dial(connection);
    if (connection->http)
        connection->free_http(connection->http);
    http2_free(connection->http2);
    buffer_clear(&connection->proxy_fields);
    stream_close(&connection->client, abort);
    report_close(connection->serial, connection->server.n_read, connection->server.n_written);
    stream_close(&connection->server, abort);
    sd_event_source_disable_unref(connection->timer);
    sd_event_source_disable_unref(connection->resume);
    LIST_REMOVE(connection, link);
    free(connection);
    if (--worker->n_connections == 0)
        worker_note_activity(worker);
}

void connection_run_from(struct connection *connection, enum step result)
{
    for (int i = 0; result == STEP_AGAIN && i < STEPS_PER_TURN; i++)
        result = connection->step(connection);
    if (result == STEP_CLOSE || result == STEP_ABORT) {
        connection_free(connection, result == STEP_ABORT);
    } else if (result == STEP_AGAIN) {
        /* Others get their turn. A ready socket then queues us fairly; `resume` is the fallback. */
        stream_rearm(&connection->client);
        stream_rearm(&connection->server);
        sd_event_source_set_enabled(connection->resume, SD_EVENT_ONESHOT);
    }
}

void connection_run(struct connection *connection)
{
    connection_run_from(connection, STEP_AGAIN);
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    struct connection *connection = userdata;

    stream_note(source == connection->client.source ? &connection->client : &connection->server,
                events);
    connection_run(connection);
    return 0;
}

static int on_resume(sd_event_source *source, void *userdata)
{
    connection_run(userdata);
    return 0;
}

static int on_deadline(sd_event_source *source, uint64_t now, void *userdata)
{
    struct connection *connection = userdata;

    connection_run_from(connection, connection->overdue(connection));
    return 0;
}

void connection_set_deadline(struct connection *connection, unsigned seconds, step_fn *overdue)
{
    connection->overdue = overdue;
    if (seconds > 0)
        sd_event_source_set_time_relative(connection->timer, seconds * SECOND);
    sd_event_source_set_enabled(connection->timer, seconds > 0 ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

enum step connection_continue(struct connection *connection, step_fn *step)
{
    connection->step = step;
    return STEP_AGAIN;
}

static enum step await_record(struct connection *connection)
{
    return STEP_WAIT;
}

enum step connection_continue_on_record(struct connection *connection, step_fn *step)
{
    connection->once_recorded = step;
    connection->report = report_count_allowed();
    return connection_continue(connection, await_record);
}

static step_fn linger;

static enum step abort_now(struct connection *connection)
{
    return STEP_ABORT;
}

/* In an open tunnel, the front can no longer answer. */
static enum step refuse_unrecorded(struct connection *connection)
{
    if (connection->once_recorded == linger)
        return connection_continue(connection, linger);
    if (connection->once_recorded != connection->front->connected)
        return STEP_ABORT;
    return connection_refuse(connection, REFUSAL_BUSY,
                             "the connection's audit record cannot be written; ask an "
                             "administrator to start journald or free the disk");
}

void connections_release(struct worker *worker, uint32_t last, bool recorded)
{
    for (struct connection *connection = LIST_FIRST(&worker->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->step == await_record && (int32_t)(last - connection->report) >= 0)
            connection_run_from(
                connection, recorded ? connection_continue(connection, connection->once_recorded)
                                     : refuse_unrecorded(connection));
    }
}

enum step connection_too_slow(struct connection *connection)
{
    return connection_refuse(connection, REFUSAL_SLOW, "the request took more than %d seconds",
                             WORKER_HANDSHAKE_SECONDS);
}

static enum step refuse_as_busy(struct connection *connection)
{
    const struct report_subject subject = {connection->front->route, "*"};
    const struct rules_decision decision = {RULES_DENY, .rule = "limit",
                                            .reason = "the account has too many connections open"};

    report_decision(&subject, &decision);
    return connection_refuse(connection, REFUSAL_BUSY, "%s; the limit is %zu", decision.reason,
                             connection->worker->connections_max);
}

struct connection *connection_new(struct worker *worker, int fd, const struct front *front,
                                  step_fn *first)
{
    struct connection *connection = allocate(1, sizeof(*connection));

    *connection = (struct connection){
        .worker = worker, .front = front, .step = first, .serial = new_serial()};
    describe_ends(fd, connection->ends, sizeof(connection->ends));
    LIST_INSERT_HEAD(&worker->connections, connection, link);
    worker->n_connections++;
    if (stream_open(&connection->client, worker->event, fd, on_ready, connection) < 0 ||
        sd_event_add_time(worker->event, &connection->timer, CLOCK_MONOTONIC, UINT64_MAX, 0,
                          on_deadline, connection) < 0 ||
        sd_event_add_defer(worker->event, &connection->resume, on_resume, connection) < 0) {
        connection_free(connection, true);
        return NULL;
    }
    /* A deferred source stays the oldest one pending, so at equal priority it would always win. */
    sd_event_source_set_priority(connection->resume, SD_EVENT_PRIORITY_IDLE);
    sd_event_source_set_enabled(connection->resume, SD_EVENT_OFF);
    stream_note(&connection->client, EPOLLIN | EPOLLOUT);
    connection_set_deadline(connection, WORKER_HANDSHAKE_SECONDS, connection_too_slow);

    if (worker->n_connections <= worker->connections_max)
        return connection;

    enum step next = refuse_as_busy(connection);
    connection_run_from(connection, worker->n_connections > worker->connections_max + REFUSING_MAX
                                        ? STEP_ABORT
                                        : next);
    return NULL;
}

void connection_accept(struct worker *worker, int fd, const struct front *front, step_fn *first)
{
    struct connection *connection = connection_new(worker, fd, front, first);

    if (connection)
        connection_run(connection);
}

void connection_abort(struct connection *connection)
{
    connection_free(connection, true);
}

int connection_open_server(struct connection *connection, int fd)
{
    return stream_open(&connection->server, connection->worker->event, fd, on_ready, connection);
}

static enum step stop_lingering(struct connection *connection)
{
    return STEP_CLOSE;
}

/* Closing with input unread would reset the connection, and the client might miss our answer. */
static enum step linger(struct connection *connection)
{
    struct stream *client = &connection->client;
    bool changed = stream_flush(client);

    if (!client->shut && buffer_length(&client->out) == 0)
        connection_set_deadline(connection, LINGER_SECONDS, stop_lingering);
    stream_shut(client);
    changed |= stream_fill(client);
    buffer_clear(&client->in);
    if (client->broken || (client->shut && client->ended))
        return STEP_CLOSE;
    return changed ? STEP_AGAIN : STEP_WAIT;
}

enum step connection_finish(struct connection *connection)
{
    if (connection->dial)
        connection->cancel_dial(connection);
    connection_close_server(connection, false);
    connection->port = 0;
    connection_set_deadline(connection, 0, NULL);
    return connection_continue(connection, linger);
}

enum step connection_refuse(struct connection *connection, enum refusal refusal, const char *format,
                            ...)
{
    CLEANUP(freep) char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    text = text_format_list(format, arguments);
    va_end(arguments);
    if (!connection->front->refuse)
        return STEP_ABORT;
    connection->front->refuse(connection, refusal, text);
    return connection_finish(connection);
}

struct report_subject connection_subject(const struct connection *connection)
{
    return (struct report_subject){
        connection->front->route, connection->host.name,
        connection->port,         connection->has_address ? &connection->address : NULL,
        connection->serial,       connection->ends};
}

char *connection_explain(const struct connection *connection, const char *what,
                         const struct rules_decision *decision)
{
    const char *contact = json_string_value(rules_get(connection->worker->rules, "contact"));
    CLEANUP(buffer_clear) struct buffer text = {0};

    buffer_printf(&text, "%s is denied by the network policy: %s\nrule: %s", what, decision->reason,
                  decision->rule);
    if (decision->key)
        buffer_printf(&text, " (%s)", decision->key);
    if (decision->source)
        buffer_printf(&text, decision->line ? " at %s:%u" : " at %s", decision->source,
                      decision->line);
    if (contact)
        buffer_printf(&text, "\ncontact: %s", contact);
    return must(strndup(buffer_data(&text), buffer_length(&text)));
}

char *connection_report_denial(const struct connection *connection,
                               const struct report_subject *subject,
                               const struct rules_decision *decision)
{
    char authority[DOMAIN_AUTHORITY_MAX];

    report_decision(subject, decision);
    return connection_explain(
        connection, domain_authority_format(subject->host, subject->port, authority), decision);
}

enum step connection_deny(struct connection *connection, const struct report_subject *subject,
                          const struct rules_decision *decision)
{
    CLEANUP(freep) char *text = connection_report_denial(connection, subject, decision);
    enum step next = connection_refuse(connection, REFUSAL_DENIED, "%s", text);

    /* The client stays until it has been named in the record. */
    if (subject->serial == 0)
        return next;
    return connection_continue_on_record(connection, next == STEP_ABORT ? abort_now : linger);
}

enum step connection_deny_malformed(struct connection *connection, const char *text)
{
    const struct report_subject subject = {connection->front->route, text};
    const struct rules_decision decision = {
        RULES_DENY, .rule = "malformed", .reason = "the destination is not a valid host and port"};

    report_decision(&subject, &decision);
    return connection_refuse(connection, REFUSAL_DENIED, "%s", decision.reason);
}

struct rules_decision connection_decide(const struct connection *connection)
{
    const struct rules *rules = connection->worker->rules;

    return connection->is_host_port ? rules_decide_host_port(rules, connection->port)
                                    : rules_decide(rules, &connection->host, connection->port);
}

#include "agent/root/broker/running.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/broker/jobs.h"
#include "agent/root/broker/limits.h"
#include "agent/root/network/control.h"

#define ANCESTORS_MAX 32

static const struct connection *find_leader(const struct broker *broker, pid_t pid)
{
    const struct connection *other;

    LIST_FOREACH (other, &broker->connections, link)
        if (other->leader > 0 && (pid == 0 || other->leader == pid))
            return other;
    return NULL;
}

void running_find_session(struct connection *connection)
{
    const struct connection *leader = NULL;
    pid_t pid = find_leader(connection->broker, 0) ? connection->peer.pid : 0;

    for (int i = 0; pid > 1 && i < ANCESTORS_MAX; i++, pid = process_parent(pid))
        if ((leader = find_leader(connection->broker, pid)))
            break;
    if (leader)
        memcpy(connection->session, leader->session, sizeof(connection->session));
}

static struct egress *find_egress(const struct connection *connection)
{
    const struct sandbox *sandbox = connection->broker->sandbox;

    return sandbox && connection->view != 0 ? sandbox->egress : NULL;
}

static int record_command(const struct connection *connection, const char *status,
                          const char *reason, const char *argv)
{
    const char *name = identity_name(connection->broker);
    bool confined = connection->view != 0;
    const struct audit_field *fields = AUDIT_FIELDS(
        {"ACCOUNT", name}, {"SESSION", *connection->session ? connection->session : NULL},
        {"POLICY", connection->digest}, {"COMMAND_ID", connection->id},
        {"COMMAND", connection->command}, {"CWD", connection->directory},
        {"PID", TEXT_OF(connection->peer.pid)}, {"CONFINED", confined ? "yes" : "no"},
        {"STATUS", status}, {"REASON", reason}, {"ARGV", argv},
        {"PROBE", connection->is_probe ? "yes" : NULL});

    if (status)
        return audit_record(AUDIT_EXIT, fields, "%s: exit %s: %.300s", name, status,
                            connection->command);
    return audit_record(AUDIT_COMMAND, fields, "%s: ran%s: %.300s", name,
                        confined ? "" : " unconfined", connection->command);
}

int running_record_start(struct connection *connection, const char *unconfined, const char *argv)
{
    if (find_egress(connection))
        connection->denials = records_denial_count(egress_records(find_egress(connection)));
    return record_command(connection, NULL, unconfined, argv);
}

/* The shell ends when the connection does. */
static void tell_of_denials(struct connection *connection)
{
    CLEANUP(wire_clear) struct wire_message job = WIRE_MESSAGE(JOB_NOTE), note = {0};
    struct broker *broker = connection->broker;
    CLEANUP(freep) char *ignored = NULL;

    if (jobs_take(broker, connection, &note, &ignored) != -EINPROGRESS ||
        !find_egress(connection)) {
        WIRE_EACH (text, &note, WIRE_TEXT)
            connection_notice(connection, text, 0);
        connection_close(connection);
        return;
    }
    if (!broker_is_occupied(broker)) {
        wire_add_bits(&job, WIRE_NUMBER, connection->denials);
        wire_add_bits(&job, FIELD_VIEW, connection->view);
        wire_add(&job, WIRE_DIRECTORY, connection->directory);
        wire_add(&job, WIRE_TEXT, connection->command);
        jobs_give(broker, &job, connection);
    }
    connection_park(connection, tell_of_denials);
}

static void tell_of_memory(struct connection *connection)
{
    const struct broker *broker = connection->broker;
    const char *contact = wire_get(&broker->policy.terms, POLICY_CONTACT);
    CLEANUP(freep)
    char *note = text_format("a process was killed, since the account as a whole ran out of memory "
                             "(limits.memory; see \"paddock show\"); run less at once, empty /tmp, "
                             "or ask for more%s%s",
                             contact ? "; contact: " : "", contact ? contact : "");

    connection_notice(connection, note, 0);
}

static void finish(struct connection *connection, int code, const char *reason)
{
    record_command(connection, TEXT_OF(code), reason, NULL);
    if (limits_count_kills(connection->broker) > connection->memory_kills && code != 0)
        tell_of_memory(connection);
    connection->on_close = NULL;
    if (code != 0)
        tell_of_denials(connection);
    else
        connection_close(connection);
}

static void on_report(struct connection *connection)
{
    int status = wire_number(wire_get(&connection->input, WIRE_NUMBER));

    if (connection->input.header.type == WIRE_EXITED && status >= 0)
        finish(connection, process_exit_code(status), NULL);
    else
        connection_close(connection);
}

/* The shell's death takes its child with it. */
static void on_silent_end(struct connection *connection)
{
    record_command(connection, TEXT_OF(128 + SIGKILL), "the shell ended without reporting a status",
                   NULL);
}

void running_here(struct connection *connection, struct wire_message *answer)
{
    connection->on_message = on_report;
    connection->on_close = on_silent_end;
    connection_answer(connection, answer);
}

static int on_monitor_end(sd_event_source *source, const siginfo_t *end, void *data)
{
    struct connection *connection = data;
    struct broker *broker = connection->broker;
    char reason[256] = "";

    if (end->si_code != CLD_EXITED) {
        wire_send_number(connection->fd, WIRE_EXITED, SIGKILL);
        finish(connection, 128 + SIGKILL, "the command's monitor was killed");
    } else {
        finish(connection, end->si_status,
               recv(connection->failure, reason, sizeof(reason) - 1, MSG_DONTWAIT) > 0 ? reason
                                                                                       : NULL);
    }
    /* Now it competes with no command's start. The reconcile dismisses it when the account rests.
     */
    if (broker->sandbox && broker->sandbox->is_awake)
        launch_prepare(&broker->spare_monitor);
    return 0;
}

/* The monitor starts nothing before the shell has heard the answer and sent its descriptors. */
static int start_monitor(struct connection *connection, struct launch *launch, bool inside)
{
    CLEANUP(wire_clear) struct wire_message answer = WIRE_MESSAGE(WIRE_RUN_FOR_YOU);
    struct broker *broker = connection->broker;
    struct launch_monitor *monitor = &broker->spare_monitor;
    int result;

    wire_add(&answer, WIRE_INSIDE, inside ? "" : NULL);
    if ((result = wire_send(connection->fd, &answer)) < 0 ||
        (result = launch_start(monitor, launch)) < 0 ||
        (result = sd_event_add_child(broker->event, &connection->monitor, monitor->pid, WEXITED,
                                     on_monitor_end, connection)) < 0) {
        launch_dismiss(monitor);
        return result;
    }
    connection->failure = monitor->channel;
    connection->leader = *connection->session ? monitor->pid : 0;
    monitor->pid = 0;
    return 0;
}

void running_for_you(struct connection *connection, struct launch *launch, bool inside)
{
    char reason[128];
    int result;

    launch->client = connection->fd;
    launch->process = connection->process;
    launch->directory = connection->directory;
    launch->moved = connection->moved;
    result = start_monitor(connection, launch, inside);
    if (result == 0) {
        connection_stop_listening(connection);
        return;
    }
    snprintf(reason, sizeof(reason), "cannot start the command: %s", strerror(-result));
    wire_send_text(connection->fd, WIRE_REFUSED, reason);
    finish(connection, PADDOCK_EXIT_REFUSED, reason);
}

/* The two sides that wait on the queue: a connection with its request, and the network. */
#include "agent/lib/call.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/broker/approvals.h"
#include "agent/root/broker/attribution.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/network/control.h"

#define ANCESTORS_MAX 64

static void resume(const char *refusal, uint64_t seconds, void *data)
{
    CLEANUP(admission_done) struct admission admission = {.connection = data};
    struct connection *connection = data;

    connection->approval = NULL;
    connection->approved = !refusal;
    if (!refusal) {
        request_dispatch(connection);
        return;
    }
    admission.error = copy_text(refusal);
    admission_refuse(&admission);
}

/* For a program that cannot be told itself, as most clients cannot in their protocol. */
static void tell_commands(struct broker *broker, const char *what, const char *subject,
                          const struct approval *approval)
{
    CLEANUP(freep)
    char *notice = text_format("%s %.300s waits for an administrator to run \"paddock approve %s\"",
                               what, subject, approvals_id(approval));
    struct connection *connection;

    LIST_FOREACH (connection, &broker->connections, link)
        if (connection->command && connection->view && connection->output.header.type == 0)
            connection_notice(connection, notice, 0);
}

/* What runs outside the sandbox is always shown whole. */
int approvals_require(struct admission *admission, enum approval_kind kind, const char *subject)
{
    struct connection *connection = admission->connection;
    bool is_wrapped = kind == APPROVAL_COMMAND && admission->inner;
    const struct approval_question question = {
        kind,
        is_wrapped ? wire_get(&admission->verdict, FIELD_INNER) : subject,
        connection->directory,
        connection->session,
        connection->digest,
        resume,
        connection,
        is_wrapped ? admission->inner : admission->subject,
        is_wrapped ? subject : NULL};
    int seconds = approvals_timeout(connection->broker), result;
    CLEANUP(freep) char *notice = NULL;

    if (connection->approved || approvals_is_granted(connection->broker, &question)) {
        connection->covers = kind == APPROVAL_COMMAND;
        return 0;
    }
    if ((result = approvals_ask(connection->broker, &question, &connection->approval,
                                &admission->error)) < 0)
        return result;
    notice = text_format("waiting up to %d seconds for an administrator to run "
                         "\"paddock approve %s\"",
                         seconds, approvals_id(connection->approval));
    if (connection->input.header.type == WIRE_CALL)
        tell_commands(connection->broker, "the command", question.recorded, connection->approval);
    connection_notice(connection, notice, seconds + CALL_PATIENCE_SECONDS);
    return -EINPROGRESS;
}

bool approvals_cover(const struct broker *broker, pid_t pid)
{
    const struct connection *connection;
    pid_t monitor;

    for (int i = 0; pid > 1 && i < ANCESTORS_MAX; i++, pid = process_parent(pid))
        LIST_FOREACH (connection, &broker->connections, link)
            if (connection->covers &&
                (connection->peer.pid == pid ||
                 (connection->monitor &&
                  sd_event_source_get_child_pid(connection->monitor, &monitor) >= 0 &&
                  monitor == pid)))
                return true;
    return false;
}

struct host_waiter {
    struct broker *broker;
    char host[];
};

static void tell_network(const char *refusal, uint64_t seconds, void *data)
{
    CLEANUP(freep) struct host_waiter *waiter = data;
    const struct sandbox *sandbox = waiter->broker->sandbox;

    if (sandbox && sandbox->egress)
        egress_answer(sandbox->egress, waiter->host, refusal ? 0 : seconds);
}

const char *approvals_ask_for_host(const char *host, uint16_t port, const char *ends, void *data)
{
    struct broker *broker = data;
    struct host_waiter *waiter = allocate(1, sizeof(*waiter) + strlen(host) + 1);
    struct approval_question question = {APPROVAL_HOST, host, .answered = tell_network,
                                         .data = waiter, .port = port};
    struct flow_client client = {0};
    CLEANUP(freep) char *error = NULL;
    struct approval *approval;

    if (ends)
        attribution_find_client(broker, ends, &client);

    CLEANUP(freep) char *session = client.session, *program = client.program;
    free(client.process);
    question.session = session;
    question.program = program;
    question.digest =
        broker->sandbox && broker->sandbox->egress ? egress_digest(broker->sandbox->egress) : NULL;
    if (!question.digest || approvals_ask(broker, &question, &approval, &error) < 0) {
        free(waiter);
        return NULL;
    }
    waiter->broker = broker;
    memcpy(waiter->host, host, strlen(host) + 1);
    tell_commands(broker, "a connection to", host, approval);
    return approvals_id(approval);
}

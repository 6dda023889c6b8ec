/* The two sides that wait on the queue: a connection with its request, and the network. */
#include "agent/lib/call.h"
#include "agent/lib/text.h"
#include "agent/root/broker/approvals.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/network/control.h"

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

int approvals_require(struct admission *admission, enum approval_kind kind, const char *subject)
{
    struct connection *connection = admission->connection;
    const struct approval_question question = {
        kind,   subject,    connection->directory, connection->session, connection->digest,
        resume, connection, admission->subject};
    int seconds = approvals_timeout(connection->broker), result;
    CLEANUP(freep) char *notice = NULL;

    if (connection->approved || approvals_is_granted(connection->broker, &question))
        return 0;
    if ((result = approvals_ask(connection->broker, &question, &connection->approval,
                                &admission->error)) < 0)
        return result;
    notice = text_format("waiting up to %d seconds for an administrator to run "
                         "\"paddock approve %s\"",
                         seconds, approvals_id(connection->approval));
    connection_notice(connection, notice, seconds + CALL_PATIENCE_SECONDS);
    return -EINPROGRESS;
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

/* Nothing says which command is connecting, and most clients cannot be told in their protocol. */
static void tell_commands(struct broker *broker, const char *host, const struct approval *approval)
{
    CLEANUP(freep)
    char *notice = text_format("a connection to %s waits for an administrator to run "
                               "\"paddock approve %s\"",
                               host, approvals_id(approval));
    struct connection *connection;

    LIST_FOREACH (connection, &broker->connections, link)
        if (connection->command && connection->view && connection->output.header.type == 0)
            connection_notice(connection, notice, 0);
}

const char *approvals_ask_for_host(const char *host, uint16_t port, void *data)
{
    struct broker *broker = data;
    struct host_waiter *waiter = allocate(1, sizeof(*waiter) + strlen(host) + 1);
    struct approval_question question = {APPROVAL_HOST, host, .answered = tell_network,
                                         .data = waiter};
    CLEANUP(freep) char *error = NULL;
    struct approval *approval;

    question.digest =
        broker->sandbox && broker->sandbox->egress ? egress_digest(broker->sandbox->egress) : NULL;
    if (!question.digest || approvals_ask(broker, &question, &approval, &error) < 0) {
        free(waiter);
        return NULL;
    }
    waiter->broker = broker;
    memcpy(waiter->host, host, strlen(host) + 1);
    tell_commands(broker, host, approval);
    return approvals_id(approval);
}

#include "agent/root/broker/approvals_waiters.h"
#include "agent/lib/call.h"
#include "agent/lib/text.h"
#include "agent/root/broker/grants.h"
#include "agent/root/broker/policy.h"

static void resume(const char *refusal, uint64_t seconds, void *data)
{
    CLEANUP(admission_done) struct admission admission = {.connection = data};
    struct connection *connection = data;

    connection->approval = NULL;
    connection->approved = !refusal;
    if (!refusal) {
        wire_clear(&connection->verdict.message);
        connection_park(connection, connection->broker->dispatch);
        broker_wake(connection->broker);
        return;
    }
    admission.error = copy_text(refusal);
    admission_refuse(&admission);
}

static void withdraw(struct connection *connection)
{
    approvals_withdraw(connection->approval);
}

/* What runs outside the sandbox is always shown whole. */
int approvals_require(struct admission *admission, enum approval_kind kind, const char *subject)
{
    struct connection *connection = admission->connection;
    bool is_wrapped = kind == APPROVAL_COMMAND && admission->inner;
    const struct approval_question question = {
        kind,
        is_wrapped ? wire_get(admission->verdict, FIELD_INNER) : subject,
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
    connection->on_leave = withdraw;
    notice = text_format("waiting up to %d seconds for an administrator to run "
                         "\"paddock approve %s\"",
                         seconds, connection->approval->texts[APPROVAL_ID]);
    if (connection->input.header.type == WIRE_CALL)
        approvals_tell_commands(connection->approval);
    connection_notice(connection, notice, seconds + CALL_PATIENCE_SECONDS);
    return -EINPROGRESS;
}

static void pass_answer(const char *refusal, uint64_t seconds, void *data)
{
    struct wire_message answer = WIRE_MESSAGE(refusal ? WIRE_REFUSED : WIRE_DONE);
    struct connection *connection = data;

    connection->approval = NULL;
    wire_add(&answer, WIRE_TEXT, refusal);
    wire_add_bits(&answer, WIRE_NUMBER, seconds);
    connection_answer(connection, &answer);
}

void approvals_take_question(struct connection *connection)
{
    CLEANUP(freep) const char **texts = wire_get_all(&connection->input, WIRE_ARGUMENT);
    CLEANUP(freep) char *error = NULL;
    int result = policy_require(connection->broker, connection->asked_at, &error);
    struct approval *asked;

    if (result == -EINPROGRESS) {
        connection_park(connection, approvals_take_question);
        return;
    }
    asked = approval_read(connection->broker, texts);
    asked->answered = pass_answer;
    asked->data = connection;
    connection->on_leave = withdraw;
    if (approvals_queue(asked, &connection->approval, &error) < 0)
        connection_decline(connection, error);
}

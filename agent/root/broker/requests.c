#include "agent/root/broker/requests.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/task_protocol.h"
#include "agent/root/broker/approvals_waiters.h"
#include "agent/root/broker/command.h"
#include "agent/root/broker/flood.h"
#include "agent/root/broker/identity.h"
#include "agent/root/broker/owner.h"
#include "agent/root/broker/queries.h"
#include "agent/root/broker/session.h"
#include "agent/root/task/requests.h"
#include "agent/root/task/tasks.h"

#define SMALL ((size_t)16 << 10)

enum sender {
    ROOT = 1 << 0,
    ACCOUNT = 1 << 1,
    APPROVER = 1 << 2,
    /* With these, it is only for an account's own broker, or only for a task's from outside. */
    NO_TASK = 1 << 3,
    TO_TASK = 1 << 4,
};

static const struct request {
    enum wire_type type;
    unsigned senders;
    size_t length_max;
    unsigned per_second; /* for the account; it may use up five seconds' worth at once */
    bool starts_work;    /* so a refusal goes on record */
    connection_fn *handle;
} requests[] = {
    {WIRE_COMMAND, ACCOUNT, REQUEST_LENGTH_MAX, 2000, true, command_handle},
    {WIRE_EXEC, ACCOUNT, REQUEST_LENGTH_MAX, 2000, true, command_handle},
    {WIRE_CALL, ROOT, REQUEST_LENGTH_MAX, 0, true, command_handle_call},
    {WIRE_ADMIT, ROOT | NO_TASK, SMALL, 0, true, session_handle},
    {WIRE_SESSION, ROOT | NO_TASK, REQUEST_LENGTH_MAX, 0, true, session_handle},
    {WIRE_SHOW, ROOT | ACCOUNT, SMALL, 200, false, queries_show},
    {WIRE_WHY, ROOT | ACCOUNT, SMALL, 500, false, queries_why},
    {WIRE_STATUS, ROOT | ACCOUNT, SMALL, 20, false, queries_status},
    {WIRE_STOP, ROOT | NO_TASK, SMALL, 0, false, queries_stop},
    {WIRE_APPROVALS, ROOT | APPROVER, SMALL, 0, false, approvals_list},
    {WIRE_APPROVE, ROOT | APPROVER, SMALL, 0, false, approvals_decide},
    {WIRE_DENY, ROOT | APPROVER, SMALL, 0, false, approvals_decide},
    {WIRE_GRANTS, ROOT | APPROVER | ACCOUNT, SMALL, 500, false, approvals_list},
    {WIRE_REVOKE, ROOT | APPROVER, SMALL, 0, false, approvals_decide},
    {WIRE_ASK, ROOT | NO_TASK, REQUEST_LENGTH_MAX, 0, false, approvals_take_question},
    {WIRE_TASKS, ROOT | ACCOUNT | NO_TASK, SMALL, 200, false, tasks_list},
    {WIRE_TO_TASK, ROOT | ACCOUNT | NO_TASK, SMALL, 2000, false, tasks_pass},
    {WIRE_TASK_PREPARE, ROOT | ACCOUNT | TO_TASK, TASK_SETTINGS_MAX + SMALL, 2000, true,
     task_prepare},
    {WIRE_TASK_READ, ROOT | ACCOUNT | TO_TASK, SMALL, 200, false, task_open},
    {WIRE_TASK_APPLY, ACCOUNT | TO_TASK, SMALL, 200, true, task_open},
    {WIRE_TASK_DISCARD, ROOT | ACCOUNT | TO_TASK, SMALL, 200, false, task_end},
    {WIRE_TASK_STOP, ROOT | ACCOUNT | TO_TASK, SMALL, 200, false, task_end},
};

static bool is_within_rate(const struct request *request, uint64_t now)
{
    static uint64_t full_at[COUNT(requests)];

    return rate_take(&full_at[request - requests], SECOND / request->per_second, 5 * SECOND, now);
}

static const char *find_objection(const struct connection *connection,
                                  const struct request *request)
{
    enum sender sender = connection->is_approver     ? APPROVER
                         : connection->peer.uid == 0 ? ROOT
                                                     : ACCOUNT;

    if (request == requests + COUNT(requests))
        return "the daemon does not know this request; restart paddockd";
    if (!(request->senders & sender))
        return sender == ROOT                ? "root is not a designated account"
               : request->senders & APPROVER ? "only root or an approver may do this"
                                             : "only root may do this";
    if (((request->senders & NO_TASK) && connection->broker->task) ||
        ((request->senders & TO_TASK) && !connection->origin))
        return "this cannot be done inside a task";
    if (connection->input.header.length > request->length_max)
        return "the request is larger than 16 KiB";
    if (sender == ACCOUNT && !is_within_rate(request, broker_now(connection->broker)))
        return "the account sends too many requests; try again in a moment";
    if (request->starts_work && audit_is_behind())
        return "the account is far over its budget of audit records; try again in a moment";
    return NULL;
}

void request_dispatch(struct connection *connection)
{
    struct broker *broker = connection->broker;
    const struct request *request = requests;
    CLEANUP(freep) char *error = NULL;
    const char *objection;

    while (request < requests + COUNT(requests) && request->type != connection->input.header.type)
        request++;
    objection = find_objection(connection, request);
    if (!objection && identity_refresh(broker, &error) < 0 && request->starts_work)
        objection = error ? error : "out of memory";
    if (!objection && !broker->designated && (request->starts_work || connection->peer.uid != 0))
        objection = request->starts_work
                        ? "this is not a designated account; an administrator can enroll it"
                        : "only root, or a designated account for itself, may ask this";
    if (!objection && request->starts_work && owner_check(broker, &error) < 0)
        objection = error ? error : "out of memory";
    if (!objection) {
        connection->asked_at = clock_now(CLOCK_MONOTONIC);
        request->handle(connection);
        return;
    }
    /* A person who asks for a report is no account of ours. */
    if (broker->designated || request == requests + COUNT(requests) ||
        (request->senders & (ROOT | ACCOUNT)) != (ROOT | ACCOUNT))
        flood_record_refusal(broker, objection);
    connection_decline(connection, objection);
}

#include "agent/root/broker/queries.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/member.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/approvals.h"
#include "agent/root/broker/jobs.h"
#include "agent/root/broker/policy.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/network/control.h"
#include "agent/root/task/tasks.h"

/* A session process that is slow or stuck must not keep an administrator from the status. */
#define STATUS_PATIENCE (SECOND / 2)

/* The session's report goes to the caller unread. */
void queries_show(struct connection *connection)
{
    bool shows = connection->input.header.type == WIRE_SHOW;
    CLEANUP(wire_clear)
    struct wire_message job = WIRE_MESSAGE(shows ? JOB_SHOW : JOB_WHY), report = {0};
    const char *directory = wire_get(&connection->input, WIRE_DIRECTORY);
    struct wire_message answer = WIRE_MESSAGE(WIRE_DONE);
    struct broker *broker = connection->broker;
    CLEANUP(freep) char *error = NULL;
    int result = jobs_take(broker, connection, &report, &error);

    if (result == 0) {
        wire_copy(&answer, &report, WIRE_TEXT);
        connection_answer(connection, &answer);
        return;
    }
    if (result == -EINPROGRESS && (!broker->account || (directory && *directory != '/')))
        result = text_fail(&error, -ENOENT, "there is no such account or directory");
    if (result == -EINPROGRESS && !broker_is_occupied(broker))
        result = policy_require(broker, connection->asked_at, &error);
    if (result == 0) {
        wire_add(&job, WIRE_DIRECTORY, directory);
        wire_copy(&job, &connection->input, WIRE_ARGUMENT);
        jobs_give(broker, &job, connection);
    }
    if (result == 0 || result == -EINPROGRESS)
        connection_park(connection, queries_show);
    else
        connection_decline(connection, error);
}

/* Asks for a reconcile, unless one has begun since the request came and has ended. */
static bool is_up_to_date(const struct connection *connection)
{
    struct broker *broker = connection->broker;

    if (!broker->sandbox || broker->reconciled_from >= connection->asked_at)
        return true;
    if (broker->wanted_at < connection->asked_at)
        broker_want(broker, WANT_RECONCILE, 0);
    return false;
}

/* With no argument, it asks for the latest denials. */
void queries_why(struct connection *connection)
{
    const struct sandbox *sandbox = connection->broker->sandbox;

    if (!is_up_to_date(connection))
        connection_park(connection, queries_why);
    else if (wire_get(&connection->input, WIRE_ARGUMENT))
        queries_show(connection);
    else
        connection_report(connection,
                          sandbox && sandbox->egress
                              ? records_recent_denials(egress_records(sandbox->egress), 0)
                              : json_array());
}

static bool is_old_view(const struct sandbox *sandbox, ino_t view)
{
    WIRE_EACH (id, &sandbox->old_views, FIELD_VIEW)
        if (strtoull(id, NULL, 10) == view)
            return true;
    return false;
}

struct listing {
    const struct sandbox *sandbox;
    json_t *processes;
};

/* The program's name only: arguments can hold secrets, and reading them can block. */
static int list_process(const struct census_process *process, void *data)
{
    const struct listing *listing = data;
    char name[64];
    ssize_t length = process_read(process->directory, "comm", name, sizeof(name));

    if (length <= 0)
        return 0;
    name[length - 1] = '\0';
    return json_array_append_new(listing->processes,
                                 json_pack("{s:i s:o s:b}", "pid", process->pid, "command",
                                           member_escaped(name), "oldRules",
                                           is_old_view(listing->sandbox, process->mounts)));
}

/* A list of one sandbox, or of none. */
void queries_status(struct connection *connection)
{
    struct broker *broker = connection->broker;
    uint64_t waited = clock_now(CLOCK_MONOTONIC) - connection->asked_at;
    struct listing listing = {broker->sandbox};

    if (broker->sandbox && broker->sandbox->egress && identity_is_cut_off(broker))
        sandbox_cut_off(broker);
    if (!is_up_to_date(connection) && waited < STATUS_PATIENCE) {
        connection_park_briefly(connection, queries_status, STATUS_PATIENCE - waited);
        return;
    }
    listing.processes = json_array();
    if (!broker->sandbox || !base_is_alive(broker->sandbox->base)) {
        connection_report(connection, listing.processes);
        return;
    }
    if (census_take(broker->sandbox->base, CENSUS_HOST_IDS, list_process, &listing) < 0)
        json_decref(take_ptr(&listing.processes));
    connection_report(connection,
                      json_pack("[{s:s s:I s:i s:o s:b}]", "account", identity_name(broker), "uid",
                                (json_int_t)broker->uid, "pid", broker->sandbox->base->pid,
                                "processes", listing.processes, "frozen",
                                account_is_frozen(broker->uid)));
}

void queries_stop(struct connection *connection)
{
    struct broker *broker = connection->broker;
    CLEANUP(freep) char *error = NULL;
    int result = sandbox_adopt(broker, &error);
    CLEANUP(freep) char *person = account_person(connection->peer.pid);
    bool live = tasks_stop(broker) || broker->sandbox;

    /* In an incident, a full disk must not keep an account running. */
    if (live)
        audit_record(AUDIT_STOP,
                     AUDIT_FIELDS({"ACCOUNT", identity_name(broker)}, {"LOGIN_USER", person}),
                     "%s: the sandbox is stopped by %s", identity_name(broker), person);
    if (result == 0 && (result = sandbox_stop(broker)) < 0)
        text_fail(&error, result,
                  "the sandbox's processes were killed, but have not all ended: %m");
    if (helper_is_busy(&broker->jobs.helper))
        jobs_stop(broker);
    approvals_revoke_hosts(broker, person);
    if (result < 0)
        connection_decline(connection, error);
    else
        connection_report(
            connection, json_pack("{s:s s:b}", "account", identity_name(broker), "changed", live));
}

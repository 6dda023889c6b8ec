/* The paddock command's requests. */
#include "agent/lib/audit/audit.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/admission.h"
#include "agent/root/broker/approvals.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/network/control.h"

/* The planner's report goes to the caller unread. */
static void pass_on(struct connection *connection, enum plan_type type)
{
    CLEANUP(wire_clear) struct wire_message job = WIRE_MESSAGE(type), report = {0};
    const char *directory = wire_get(&connection->input, WIRE_DIRECTORY);
    struct wire_message answer = WIRE_MESSAGE(WIRE_DONE);
    struct broker *broker = connection->broker;
    CLEANUP(freep) char *error = NULL;

    wire_add(&job, WIRE_DIRECTORY, directory);
    wire_copy(&job, &connection->input, WIRE_ARGUMENT);
    if (!broker->account || (directory && *directory != '/')) {
        connection_decline(connection, "there is no such account or directory");
    } else if (policy_refresh(broker, &error) < 0 ||
               policy_plan(broker, &job, &report, &error) < 0) {
        connection_decline(connection, error);
    } else {
        wire_copy(&answer, &report, WIRE_TEXT);
        connection_answer(connection, &answer);
    }
}

void queries_show(struct connection *connection)
{
    pass_on(connection, JOB_SHOW);
}

/* With no argument, it asks for the latest denials. */
void queries_why(struct connection *connection)
{
    const struct sandbox *sandbox = connection->broker->sandbox;

    sandbox_reconcile(connection->broker);
    if (wire_get(&connection->input, WIRE_ARGUMENT))
        pass_on(connection, JOB_WHY);
    else
        connection_report(connection, sandbox && sandbox->egress
                                          ? egress_recent_denials(sandbox->egress)
                                          : json_array());
}

struct listing {
    const struct sandbox *sandbox;
    json_t *processes;
};

/* The program's name only: arguments can hold secrets, and reading them can block. */
static int list_process(const struct census_process *process, void *data)
{
    const struct listing *listing = data;
    CLEANUP(freep) char *command = NULL;
    char name[64];
    ssize_t length = process_read(process->directory, "comm", name, sizeof(name));

    if (length <= 0)
        return 0;
    name[length - 1] = '\0';
    command = text_escape(name);
    return json_array_append_new(listing->processes,
                                 json_pack("{s:i s:s s:b}", "pid", process->pid, "command", command,
                                           "oldRules",
                                           sandbox_is_old_view(listing->sandbox, process->mounts)));
}

/* A list of one sandbox, or of none. */
void queries_status(struct connection *connection)
{
    struct broker *broker = connection->broker;
    struct listing listing = {broker->sandbox, json_array()};

    if (!broker->sandbox || !base_is_alive(broker->sandbox->base)) {
        connection_report(connection, listing.processes);
        return;
    }
    sandbox_reconcile(broker);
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
    bool live = broker->sandbox != NULL;

    /* In an incident, a full disk must not keep an account running. */
    if (live)
        audit_record(AUDIT_STOP,
                     AUDIT_FIELDS({"ACCOUNT", identity_name(broker)}, {"LOGIN_USER", person}),
                     "%s: the sandbox is stopped by %s", identity_name(broker), person);
    if (result == 0 && (result = sandbox_stop(broker)) < 0)
        text_fail(&error, result, "the sandbox's processes were killed, but have not all ended: %s",
                  strerror(-result));
    approvals_revoke_hosts(broker, person);
    if (result < 0)
        connection_decline(connection, error);
    else
        connection_report(
            connection, json_pack("{s:s s:b}", "account", identity_name(broker), "changed", live));
}

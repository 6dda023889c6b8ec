/* The paddock command's requests. */
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/planner/reports.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/admission.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/network/control.h"

static int read_settings(struct admission *admission)
{
    struct broker *broker = admission->connection->broker;
    const char *directory = wire_get(&admission->connection->input, WIRE_DIRECTORY);

    if (!broker->account || (directory && *directory != '/'))
        return text_fail(&admission->error, -EINVAL, "there is no such account or directory");
    return reports_settings(broker->cache, directory, false, &admission->settings,
                            &admission->error);
}

void queries_show(struct connection *connection)
{
    CLEANUP(admission_done) struct admission admission = {.connection = connection};

    if (read_settings(&admission) < 0)
        connection_decline(connection, admission.error);
    else
        connection_report(connection,
                          reports_show(&connection->broker->account->identity, admission.settings));
}

/* The network's rules are the account's: those of every project with a live process count. */
static int explain(struct admission *admission, const char *const *question, json_t **verdict)
{
    const struct broker *broker = admission->connection->broker;
    struct settings *list[SANDBOX_TENANTS_MAX + 2] = {0};
    int result = read_settings(admission);
    size_t count = 1;

    if (result < 0)
        return result;
    list[0] = admission->settings;
    if (broker->sandbox && broker->sandbox->n_tenants > 0)
        count += sandbox_list_settings(broker->sandbox, list + 1);
    return reports_why(&broker->account->identity, list, count, question, verdict,
                       &admission->error);
}

/* With no argument, it asks for the latest denials. */
void queries_why(struct connection *connection)
{
    CLEANUP(admission_done) struct admission admission = {.connection = connection};
    CLEANUP(freep) const char **question = wire_get_all(&connection->input, WIRE_ARGUMENT);
    const struct sandbox *sandbox = connection->broker->sandbox;
    json_t *verdict = NULL;

    sandbox_reconcile(connection->broker);
    if (question && !question[0])
        connection_report(connection, sandbox && sandbox->egress
                                          ? egress_recent_denials(sandbox->egress)
                                          : json_array());
    else if (!question || explain(&admission, question, &verdict) < 0)
        connection_decline(connection, admission.error);
    else
        connection_report(connection, verdict);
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
    if (census_take(broker->sandbox->base, true, list_process, &listing) < 0)
        json_decref(take_ptr(&listing.processes));
    connection_report(connection,
                      json_pack("[{s:s s:I s:i s:o}]", "account", identity_name(broker), "uid",
                                (json_int_t)broker->uid, "pid", broker->sandbox->base->pid,
                                "processes", listing.processes));
}

void queries_stop(struct connection *connection)
{
    struct broker *broker = connection->broker;
    CLEANUP(freep) char *error = NULL;
    int result = sandbox_adopt(broker, &error);
    bool live = broker->sandbox != NULL;

    if (result == 0 && (result = sandbox_stop(broker)) < 0)
        text_fail(&error, result, "the sandbox's processes were killed, but have not all ended: %s",
                  strerror(-result));
    if (result < 0)
        connection_decline(connection, error);
    else
        connection_report(
            connection, json_pack("{s:s s:b}", "account", identity_name(broker), "changed", live));
}

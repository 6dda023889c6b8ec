/* The paddock command's requests. */
#include "agent/base/process.h"
#include "agent/base/text.h"
#include "agent/egress/control.h"
#include "agent/keeper/admission.h"
#include "agent/keeper/site.h"
#include "agent/reports/reports.h"
#include "agent/sandbox/census.h"

static int read_settings(struct admission *admission)
{
    struct keeper *keeper = admission->connection->keeper;
    const char *directory = wire_get(&admission->connection->input, WIRE_DIRECTORY);

    if (!keeper->account || (directory && *directory != '/'))
        return text_fail(&admission->error, -EINVAL, "there is no such account or directory");
    return reports_settings(keeper->cache, directory, false, &admission->settings,
                            &admission->error);
}

void queries_show(struct connection *connection)
{
    CLEANUP(admission_done) struct admission admission = {.connection = connection};

    if (read_settings(&admission) < 0)
        connection_decline(connection, admission.error);
    else
        connection_report(connection,
                          reports_show(&connection->keeper->account->identity, admission.settings));
}

/* The network's rules are the account's: those of every project with a live process count. */
static int explain(struct admission *admission, const char *const *question, json_t **verdict)
{
    const struct keeper *keeper = admission->connection->keeper;
    struct settings *list[SITE_TENANTS_MAX + 2] = {0};
    int result = read_settings(admission);
    size_t count = 1;

    if (result < 0)
        return result;
    list[0] = admission->settings;
    if (keeper->site && keeper->site->n_tenants > 0)
        count += site_list_settings(keeper->site, list + 1);
    return reports_why(&keeper->account->identity, list, count, question, verdict,
                       &admission->error);
}

/* With no argument, it asks for the latest denials. */
void queries_why(struct connection *connection)
{
    CLEANUP(admission_done) struct admission admission = {.connection = connection};
    CLEANUP(freep) const char **question = wire_get_all(&connection->input, WIRE_ARGUMENT);
    const struct site *site = connection->keeper->site;
    json_t *verdict = NULL;

    site_upkeep(connection->keeper);
    if (question && !question[0])
        connection_report(connection, site && site->egress ? egress_recent_denials(site->egress)
                                                           : json_array());
    else if (!question || explain(&admission, question, &verdict) < 0)
        connection_decline(connection, admission.error);
    else
        connection_report(connection, verdict);
}

struct listing {
    const struct site *site;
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
                                           site_is_old_view(listing->site, process->mounts)));
}

/* A list of one sandbox, or of none. */
void queries_status(struct connection *connection)
{
    struct keeper *keeper = connection->keeper;
    struct listing listing = {keeper->site, json_array()};

    if (!keeper->site || !frame_is_alive(keeper->site->frame)) {
        connection_report(connection, listing.processes);
        return;
    }
    site_upkeep(keeper);
    if (census_take(keeper->site->frame, true, list_process, &listing) < 0)
        json_decref(take_ptr(&listing.processes));
    connection_report(connection,
                      json_pack("[{s:s s:I s:i s:o}]", "account", identity_name(keeper), "uid",
                                (json_int_t)keeper->uid, "pid", keeper->site->frame->pid,
                                "processes", listing.processes));
}

void queries_stop(struct connection *connection)
{
    struct keeper *keeper = connection->keeper;
    CLEANUP(freep) char *error = NULL;
    int result = site_adopt(keeper, &error);
    bool live = keeper->site != NULL;

    if (result == 0 && (result = site_stop(keeper)) < 0)
        text_fail(&error, result, "the sandbox's processes were killed, but have not all ended: %s",
                  strerror(-result));
    if (result < 0)
        connection_decline(connection, error);
    else
        connection_report(
            connection, json_pack("{s:s s:b}", "account", identity_name(keeper), "changed", live));
}

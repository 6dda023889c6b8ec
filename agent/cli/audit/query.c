#include "agent/cli/audit/query.h"

#include "agent/cli/audit/unconfined.h"
#include "agent/lib/audit/events.h"
#include "agent/lib/reader/timestamp.h"

static int parse_events(const struct cli_call *call, const char *name, uint32_t *events)
{
    while (name) {
        size_t length = strcspn(name, ",");
        int i = 0;

        while (i < AUDIT_EVENT_COUNT &&
               (strlen(audit_events[i].name) != length || !starts_with(name, audit_events[i].name)))
            i++;
        if (i == AUDIT_EVENT_COUNT)
            return cli_misuse(call, "unknown event \"%.*s\" (paddock(1) lists them)", (int)length,
                              name);
        *events |= 1U << i;
        name = name[length] ? name + length + 1 : NULL;
    }
    return CLI_EXIT_OK;
}

static int parse_time(const struct cli_call *call, const char *text, uint64_t *usec)
{
    if (text && timestamp_parse(text, timestamp_now(), usec) < 0)
        return cli_misuse(call, "\"%s\" is not a time such as " TIMESTAMP_EXAMPLES, text);
    return CLI_EXIT_OK;
}

static int count_reports(const struct cli_call *call)
{
    return call->verify + call->summary + call->unconfined + call->tree;
}

/* Why these options do not go together, or NULL. */
static const char *find_conflict(const struct cli_call *call)
{
    if (count_reports(call) > 1)
        return "give only one of --verify, --summary, --unconfined and --tree";
    if (count_reports(call) && call->events.count)
        return "--event is for lists of records, not for reports";
    if ((call->follow || call->format) && (call->verify || call->summary || call->tree))
        return "--follow and --format do not go with --verify, --summary or --tree";
    if (call->tree && !call->task && (call->sessions.count != 1 || call->accounts.count))
        return "--tree needs one --session, and takes no --account; or it needs --task";
    if (call->task && count_reports(call) && !call->tree)
        return "--task is for lists of records and for --tree";
    if (call->sessions.count && count_reports(call) && !call->tree)
        return "--session is for lists of records and for --tree";
    if (call->verify && call->accounts.count)
        return "accounts share one sequence, so --verify takes no --account";
    if (call->digests.count && !call->verify)
        return "--digest goes with --verify";
    if (call->format && !streq(call->format, "ocsf"))
        return "the only --format is ocsf";
    if (call->cursor_file && (count_reports(call) || call->until))
        return "--cursor-file goes neither with a report nor with --until";
    return NULL;
}

int audit_query(const struct cli_call *call, struct reader_query *query)
{
    const char *conflict = find_conflict(call);

    if (conflict)
        return cli_misuse(call, "%s", conflict);
    *query = (struct reader_query){.directory = call->directory,
                                   .sessions = (const char *const *)call->sessions.items,
                                   .task = call->task,
                                   .events = call->unconfined ? UNCONFINED_EVENTS : 0,
                                   .has_probes = call->verify || call->sessions.count > 0 ||
                                                 call->cursor_file,
                                   .until = UINT64_MAX};
    /* A report also needs the records that are of no account. */
    if (!count_reports(call) || call->task)
        query->accounts = (const char *const *)call->accounts.items;
    for (size_t i = 0; i < call->events.count; i++)
        if (parse_events(call, call->events.items[i], &query->events))
            return CLI_EXIT_USAGE;
    if (parse_time(call, call->since, &query->since) ||
        parse_time(call, call->until, &query->until))
        return CLI_EXIT_USAGE;
    if (query->since > query->until)
        return cli_misuse(call, "--since is later than --until");
    if (call->follow && !call->since && !call->cursor_file)
        query->since = timestamp_now() - 60 * SECOND;
    return CLI_EXIT_OK;
}

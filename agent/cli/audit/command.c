/* paddock audit: lists records, or reduces them to a report. */
#include "agent/cli/audit/accounts.h"
#include "agent/cli/audit/gaps.h"
#include "agent/cli/audit/overflow.h"
#include "agent/cli/audit/print.h"
#include "agent/cli/audit/query.h"
#include "agent/cli/audit/ship.h"
#include "agent/cli/audit/summary.h"
#include "agent/cli/audit/table.h"
#include "agent/cli/audit/tamper.h"
#include "agent/cli/audit/tree.h"
#include "agent/cli/audit/unconfined.h"
#include "agent/cli/audit/unread.h"
#include "agent/cli/cli.h"
#include "agent/cli/log_state.h"
#include "agent/cli/pager.h"
#include "agent/lib/paths.h"
#include "agent/lib/rate.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/reader/timestamp.h"

#include <limits.h>
#include <systemd/sd-id128.h>

#define FOLLOW_POLL_MS 1000 /* for the fallback file; the journal wakes us itself */

struct reading {
    const struct cli_call *call;
    struct reader_query query;
    struct reader *reader;
    json_t *state;
    json_t *names; /* the host's latest, by boot */
    size_t n_shown;
    struct list unread; /* the paths whose records are left out */

    /* For --verify. The last two are this host's counter and when it was read, or 0. */
    json_t *overflow, *tamper;
    uint64_t last, counted_at;
};

typedef int consume_fn(struct reading *reading, json_t *record);

static int drain(struct reading *reading, consume_fn *consume)
{
    for (;;) {
        json_auto_t *record = NULL;
        int result = reader_next(reading->reader, &record);

        if (result <= 0 || (result = consume(reading, record)) < 0)
            return result;
    }
}

static int drain_and_follow(struct reading *reading, consume_fn *consume)
{
    int result = drain(reading, consume);

    while (result >= 0 && reading->call->follow && timestamp_now() < reading->query.until) {
        result = fflush(stdout) != 0 ? -errno : reader_wait(reading->reader, FOLLOW_POLL_MS);
        if (result >= 0)
            result = drain(reading, consume);
    }
    return result;
}

static int show(struct reading *reading, json_t *record)
{
    return audit_print(reading->call, record, reading->n_shown++ == 0);
}

static bool is_for_account(const struct reading *reading, const json_t *record)
{
    const char *account = reader_text(record, "PADDOCK_ACCOUNT");

    return reading->call->accounts.count == 0 || !*account ||
           list_has(&reading->call->accounts, account);
}

/* Takes the report. The runners give an exit status or a negative errno. */
static int present(const struct reading *reading, json_t *report, void (*table)(const json_t *),
                   bool finding)
{
    json_t *unread = json_array();

    for (size_t i = 0; i < reading->unread.count; i++)
        json_array_append_new(unread, json_string(reading->unread.items[i]));
    json_object_set_new(report, "unread", unread);
    if (!reading->call->json)
        table(report);
    else if (cli_print_json(json_incref(report)) != CLI_EXIT_OK)
        finding = true;
    json_decref(report);
    return finding ? CLI_EXIT_FINDING : CLI_EXIT_OK;
}

static int show_all(struct reading *reading, const json_t *records)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < json_array_size(records); i++)
        result = show(reading, json_array_get(records, i));
    return result;
}

/* For a state that is kept by host name. A host that is renamed while it runs is still one host. */
static void follow_name(struct reading *reading, const json_t *record)
{
    const char *boot = reader_text(record, "_BOOT_ID"), *name = reader_text(record, "_HOSTNAME");
    const char *before = reader_text(reading->names, boot);

    if (!*boot || streq(before, name))
        return;
    if ((reading->call->unconfined || !json_object_get(reading->state, name)) && *before &&
        json_object_set(reading->state, name, json_object_get(reading->state, before)) == 0)
        json_object_del(reading->state, before);
    json_object_set_new(reading->names, boot, json_string(name));
}

static int consume_unconfined(struct reading *reading, json_t *record)
{
    json_auto_t *found = json_array();

    follow_name(reading, record);
    if (is_for_account(reading, record))
        unconfined_add(reading->state, record, found);
    return show_all(reading, found);
}

static int run_unconfined(struct reading *reading)
{
    json_auto_t *found = json_array();
    uint64_t now = timestamp_now(), end = reading->query.until < now ? reading->query.until : now;
    int result = drain_and_follow(reading, consume_unconfined);

    unconfined_finish(reading->state, end, found);
    if (result < 0 || (result = show_all(reading, found)) < 0)
        return result;
    return reading->n_shown > 0 ? CLI_EXIT_FINDING : CLI_EXIT_OK;
}

static int consume_summary(struct reading *reading, json_t *record)
{
    const char *event = reader_text(record, "PADDOCK_EVENT");

    follow_name(reading, record);
    if (is_for_account(reading, record) || starts_with(event, "policy-"))
        summary_add(reading->state, record);
    return 0;
}

static int run_summary(struct reading *reading)
{
    int result = drain(reading, consume_summary);
    json_t *report = result < 0 ? NULL : summary_report(reading->state);

    return result < 0 ? result
                      : present(reading, report, audit_table_summary,
                                json_array_size(json_object_get(report, "drift")) > 0);
}

static int run_tree(struct reading *reading)
{
    CLEANUP(tree_freep)
    struct tree *tree = tree_new(reading->call->task && reading->call->sessions.count == 0);

    for (;;) {
        json_auto_t *record = NULL;
        int result = reader_next(reading->reader, &record);

        if (result < 0)
            return result;
        if (result == 0)
            break;
        if ((result = tree_add(tree, record)) < 0)
            return cli_fail(
                "cannot keep this large session in %s: %s; name another folder in TMPDIR",
                store_folder(), strerror(-result));
    }
    if (!tree->first && tree->steps)
        return cli_fail("no record of this task; \"paddock audit --event task\" lists the tasks");
    if (!tree->first)
        return cli_fail(
            "no record of this session; \"paddock audit --event session-open\" lists the sessions");
    (reading->call->json ? tree_print_json : tree_print_text)(tree);
    return CLI_EXIT_OK;
}

static int consume_gaps(struct reading *reading, json_t *record)
{
    /* Among the records that come meanwhile, some are always still on their way. */
    if (reading->last > 0 && reader_number(record, "PADDOCK_SEQ") > reading->last &&
        reader_time(record) >= reading->counted_at)
        return 0;
    tamper_add(reading->tamper, record, gaps_add(reading->state, record));
    overflow_add(reading->overflow, record);
    return 0;
}

/* No later record shows that the newest ones were dropped, but this host's counter does. */
static int expect_own_records(struct reading *reading)
{
    char host[HOST_NAME_MAX + 1], boot[SD_ID128_STRING_MAX];
    uint64_t deadline = timestamp_now() + LOG_STATE_CONFIRM_PATIENCE;
    sd_id128_t id;

    if (reading->last == 0 || gethostname(host, sizeof(host)) < 0 || sd_id128_get_boot(&id) < 0)
        return 0;
    sd_id128_to_string(id, boot);
    for (bool pending = true;;) {
        bool has_last = gaps_expect(reading->state, host, boot, reading->last);
        int result;

        if ((has_last && gaps_is_whole(reading->state, boot)) || !pending)
            return 0;
        pending = log_state_has_unconfirmed() && timestamp_now() < deadline;
        if ((result = reader_wait(reading->reader, 100)) < 0 ||
            (result = drain(reading, consume_gaps)) < 0)
            return result;
    }
}

static void read_own_counter(struct reading *reading)
{
    if (log_state_last_number(&reading->last) == -EACCES) {
        cli_fail("no permission to read " PADDOCK_STATE_DIR
                 "; a loss of the newest records would not show");
        list_add(&reading->unread, PADDOCK_STATE_DIR);
    }
}

static int run_verify(struct reading *reading)
{
    const struct cli_call *call = reading->call;
    json_auto_t *overflow = json_object(), *tamper = json_object();
    json_int_t unreadable;
    json_t *report;
    int result;

    reading->overflow = overflow;
    tamper_expect(reading->tamper = tamper, &call->digests);
    reading->counted_at = timestamp_now();
    if (!call->directory && !call->until)
        read_own_counter(reading);
    result = drain(reading, consume_gaps);
    /* If --since has left no record, nothing tells the lost ones from the earlier ones. */
    if (result >= 0 && (!call->since || json_object_size(reading->state) > 0))
        result = expect_own_records(reading);
    reading->overflow = reading->tamper = NULL;
    if (result < 0)
        return result;
    report = gaps_report(reading->state);
    tamper_report(tamper, report);
    unreadable = (json_int_t)reader_unreadable(reading->reader);
    json_object_set_new(report, "unreadable", json_integer(unreadable));
    json_object_set_new(report, "cut", overflow_report(overflow));
    return present(reading, report, audit_table_gaps,
                   unreadable > 0 || json_integer_value(json_object_get(report, "missing")) > 0 ||
                       json_object_size(reading->state) == 0 ||
                       json_array_size(json_object_get(report, "changes")) > 0 ||
                       json_array_size(json_object_get(report, "digests_missing")) > 0);
}

static void reading_done(struct reading *reading)
{
    reader_freep(&reading->reader);
    json_decref(reading->state);
    json_decref(reading->names);
    list_clear(&reading->unread);
}

int cli_audit(const struct cli_call *call)
{
    CLEANUP(reading_done)
    struct reading reading = {.call = call, .state = json_object(), .names = json_object()};
    CLEANUP(freep) char *error = NULL;
    int result = audit_query(call, &reading.query);
    bool as_usual;

    if (result != CLI_EXIT_OK || (result = audit_check_accounts(call)) != CLI_EXIT_OK)
        return result;
    if (!call->directory && (call->cursor_file || call->follow))
        log_state_catch_up();
    else if (!call->directory)
        unread_await_queue(&reading.unread);
    if (call->cursor_file)
        return audit_ship(call, &reading.query);
    if (reader_open(&reading.query, &reading.reader, &error) < 0)
        return cli_fail("%s", error);
    pager_start(call);
    as_usual = unread_tell(call->directory, reading.reader, &reading.unread);
    result = call->verify       ? run_verify(&reading)
             : call->summary    ? run_summary(&reading)
             : call->tree       ? run_tree(&reading)
             : call->unconfined ? run_unconfined(&reading)
                                : drain_and_follow(&reading, show);
    if (result < 0 && pager_was_left())
        result = call->unconfined ? CLI_EXIT_FINDING : CLI_EXIT_OK;
    if (result < 0 && !ferror(stdout))
        return cli_fail("cannot read the records: %s", strerror(-result));
    if (!call->verify)
        unread_tell_of_damage(reading.reader);
    return result < 0 || !as_usual ? CLI_EXIT_FINDING : result;
}

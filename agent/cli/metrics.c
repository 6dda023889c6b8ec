/* paddock metrics: the host's state as gauges, for node_exporter's textfile collector. */
#include "agent/cli/ask.h"
#include "agent/cli/audit/query.h"
#include "agent/cli/audit/summary.h"
#include "agent/cli/folder.h"
#include "agent/cli/log_state.h"
#include "agent/enrollment/enrollment.h"
#include "agent/enrollment/wiring.h"
#include "agent/lib/cgroup.h"
#include "agent/lib/paths.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/text.h"
#include "managed/cache.h"

#define WINDOW (15 * 60 * SECOND)

/* Each name gets "paddock_" before it. */
static const char *const helps[][2] = {
    {"metrics_timestamp_seconds", "When these values were taken."},
    {"daemon_up", "Whether paddockd answers."},
    {"pam_wired", "Whether every PAM service has the module in its place."},
    {"policy_valid", "Whether the managed policy can be read. If not, every command is refused."},
    {"policy_info", "The digest of the managed policy."},
    {"records_readable", "Whether the audit records could be read."},
    {"heartbeat_timestamp_seconds", "The latest heartbeat in the window, or 0."},
    {"window_seconds", "How far back the recent values look."},
    {"frozen", "Whether the account is frozen."},
    {"slowed", "Whether the account is slowed, as it is over its budget of audit records."},
    {"weakened", "A managed setting that lowers the account's boundary."},
    {"processes", "Processes in the account's sandbox."},
    {"approvals_waiting", "Requests that wait for an answer."},
    {"approvals_granted", "Standing approvals."},
    {"memory_bytes", "Memory in use, for an account with a limit on it."},
    {"memory_limit_bytes", "That limit."},
    {"recent", "Audit records in the window, by kind."},
    {"recent_sent_bytes", "Bytes sent over connections that closed in the window."},
};

/* The samples are an array of {name, labels, value}. This takes the labels, which may be NULL. */
static json_t *add(json_t *samples, const char *name, json_t *labels, json_int_t value)
{
    json_t *sample = json_pack("{ss+ so sI}", "name", "paddock_", name, "labels",
                               labels ? labels : json_object(), "value", value);

    json_array_append_new(samples, must(sample));
    return sample;
}

static json_t *labels_of(const char *account, const char *name, const char *value)
{
    json_t *labels = json_pack("{ss}", "account", account);

    if (name)
        json_object_set_new(labels, name, json_string(value));
    return labels;
}

static void add_settings(json_t *samples, const struct policy *policy,
                         const struct account *account, const char *name)
{
    CLEANUP(freep)
    char *error = NULL, *group = text_format(ACCOUNT_CGROUP_FORMAT, account->entry.pw_uid);
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    int64_t used = cgroup_number(group, "memory.current", "");
    const json_t *key;
    size_t i;

    if (!policy || settings_from_policy(policy, &account->identity, &settings, &error) < 0)
        return;
    json_array_foreach (json_object_get(settings_report(settings), "weakened"), i, key)
        add(samples, "weakened", labels_of(name, "key", json_string_value(key)), 1);
    if (settings_integer(settings, KEY_LIMIT_MEMORY) < 0)
        return;
    add(samples, "memory_bytes", labels_of(name, NULL, NULL), used > 0 ? used : 0);
    add(samples, "memory_limit_bytes", labels_of(name, NULL, NULL),
        settings_integer(settings, KEY_LIMIT_MEMORY));
}

/* With `member`, it counts the entries of that list in each of the account's items. */
static void add_count(json_t *samples, const char *metric, const json_t *items, const char *account,
                      const char *member)
{
    json_int_t count = 0;
    const json_t *item;
    size_t i;

    json_array_foreach (items, i, item)
        if (streq(cli_text(item, "account"), account))
            count += member ? (json_int_t)json_array_size(json_object_get(item, member)) : 1;
    if (items)
        add(samples, metric, labels_of(account, NULL, NULL), count);
}

static void add_state(json_t *samples, const json_t *names)
{
    json_auto_t *sandboxes = cli_ask_all(WIRE_STATUS), *wiring = wiring_verify(&wiring_system);
    json_auto_t *waiting = sandboxes ? cli_ask_all(WIRE_APPROVALS) : NULL;
    json_auto_t *granted = sandboxes ? cli_ask_all(WIRE_GRANTS) : NULL;
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(freep) char *fault = NULL;
    const json_t *item;
    size_t i;

    add(samples, "daemon_up", NULL, sandboxes != NULL);
    add(samples, "pam_wired", NULL, wiring_is_sound(wiring));
    add(samples, "policy_valid", NULL, policy_load(PADDOCK_POLICY_DIR, &policy, &fault) == 0);
    if (policy)
        add(samples, "policy_info", json_pack("{ss}", "digest", policy_digest(policy)), 1);
    json_array_foreach (names, i, item) {
        CLEANUP(account_freep) struct account *account = NULL;
        const char *name = json_string_value(item);
        CLEANUP(freep) char *error = NULL;

        add_count(samples, "processes", sandboxes, name, "processes");
        add_count(samples, "approvals_waiting", waiting, name, NULL);
        add_count(samples, "approvals_granted", granted, name, NULL);
        if (account_find(name, 0, &account, &error) < 0)
            continue;
        add(samples, "frozen", labels_of(name, NULL, NULL),
            account_is_frozen(account->entry.pw_uid));
        add(samples, "slowed", labels_of(name, NULL, NULL), log_state_is_slowed(name));
        add_settings(samples, policy, account, name);
    }
}

static void increase(json_t *sample, uint64_t more)
{
    json_t *value = json_object_get(sample, "value");

    json_integer_set(value, json_integer_value(value) + (json_int_t)(more & INT64_MAX >> 8));
}

/* `by_account` has each one's samples by kind, with "" for its bytes. */
static void take_record(const json_t *by_account, json_t *heartbeat, const json_t *record)
{
    const json_t *own = json_object_get(by_account, reader_text(record, "PADDOCK_ACCOUNT"));
    const char *event = reader_text(record, "PADDOCK_EVENT");

    if (streq(event, "heartbeat"))
        json_object_set_new(heartbeat, "value",
                            json_integer((json_int_t)(reader_time(record) / SECOND)));
    if (own && streq(event, "egress-close"))
        increase(json_object_get(own, ""), reader_number(record, "PADDOCK_BYTES_OUT"));
    if (own && streq(event, "killed"))
        increase(json_object_get(own, "killed"), summary_weight(record));
    for (const struct summary_count *count = summary_counts; own && count->name; count++)
        if (summary_applies(count, record))
            increase(json_object_get(own, count->name), summary_weight(record));
}

/* Each sample is there also when it is 0, so that an alert can tell none from unknown. */
static void add_records(json_t *samples, const json_t *names, const struct reader_query *query)
{
    json_t *heartbeat = add(samples, "heartbeat_timestamp_seconds", NULL, 0), *record;
    CLEANUP(reader_freep) struct reader *reader = NULL;
    json_auto_t *by_account = json_object();
    CLEANUP(freep) char *error = NULL;
    int result = reader_open(query, &reader, &error);

    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        json_t *own = reader_group(by_account, name);

        json_object_set(own, "", add(samples, "recent_sent_bytes", labels_of(name, NULL, NULL), 0));
        json_object_set(own, "killed",
                        add(samples, "recent", labels_of(name, "kind", "killed"), 0));
        for (const struct summary_count *count = summary_counts; count->name; count++)
            json_object_set(own, count->name,
                            add(samples, "recent", labels_of(name, "kind", count->name), 0));
    }
    while (result >= 0 && (result = reader_next(reader, &record)) > 0) {
        take_record(by_account, heartbeat, record);
        json_decref(record);
    }
    add(samples, "records_readable", NULL, result == 0);
}

/* A label has no control character, so JSON's quoting is also Prometheus's. */
static void write_sample(FILE *out, const json_t *sample)
{
    json_t *labels = json_object_get(sample, "labels"), *value;
    const char *name, *before = "{";

    fputs(cli_text(sample, "name"), out);
    json_object_foreach (labels, name, value) {
        fprintf(out, "%s%s=", before, name);
        json_dumpf(value, out, JSON_ENCODE_ANY);
        before = ",";
    }
    fprintf(out, "%s %lld\n", json_object_size(labels) > 0 ? "}" : "",
            json_integer_value(json_object_get(sample, "value")));
}

static char *write_text(const json_t *samples)
{
    char *text = NULL;
    size_t size, i;
    FILE *out = must(open_memstream(&text, &size));
    const json_t *sample;

    for (size_t row = 0; row < COUNT(helps); row++) {
        CLEANUP(freep) char *name = text_format("paddock_%s", helps[row][0]);

        fprintf(out, "# HELP %s %s\n# TYPE %s gauge\n", name, helps[row][1], name);
        json_array_foreach (samples, i, sample)
            if (streq(cli_text(sample, "name"), name))
                write_sample(out, sample);
    }
    return must(fclose(out) == 0 ? text : NULL);
}

/* A host that is unwell is a result, and no failure. */
int cli_metrics(const struct cli_call *call)
{
    json_auto_t *samples = json_array(), *names = NULL;
    uint64_t now = timestamp_now();
    CLEANUP(freep) char *text = NULL;
    struct reader_query query;
    int result = audit_query(call, &query);

    if (result != CLI_EXIT_OK)
        return result;
    if (call->json && call->n_operands > 0)
        return cli_misuse(call, "--json takes no FILE");
    if (geteuid() != 0)
        return cli_fail("only root sees every account; use sudo");
    if (!(names = enrollment_list(false)))
        return cli_fail("cannot list the designated accounts: %s", strerror(errno));
    if (!call->since)
        query.since = now - WINDOW;
    add(samples, "metrics_timestamp_seconds", NULL, (json_int_t)(now / SECOND));
    add(samples, "window_seconds", NULL,
        ((json_int_t)now - (json_int_t)query.since) / (json_int_t)SECOND);
    add_state(samples, names);
    log_state_catch_up();
    add_records(samples, names, &query);
    if (call->json)
        return cli_print_json(json_incref(samples));
    text = write_text(samples);
    if (call->n_operands == 0)
        fputs(text, stdout);
    else if ((result = folder_put(call->operands[0], text, 0644)) < 0)
        return cli_fail_escaped("cannot write %s: %s", call->operands[0], strerror(-result));
    return CLI_EXIT_OK;
}

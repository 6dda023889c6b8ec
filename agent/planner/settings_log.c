#include "agent/planner/settings_log.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/text.h"
#include "agent/planner/files/explain.h"

#include <time.h>

#define DAY (24 * 60 * 60)
#define REMEMBERED_MAX 4096
#define IGNORED_RECORDS_MAX 100
#define FLOOD_RECORDS_MAX 20

struct ledger {
    time_t day;
    json_t *written;       /* a set of digests, and of ignored values as JSON */
    struct settings *last; /* known to be in that set */

    sd_event_source *flood_end;
    unsigned n_refusals;
    char flood_reason[128];
};

int ledger_new(struct broker *broker)
{
    broker->ledger = calloc(1, sizeof(*broker->ledger));
    return broker->ledger && (broker->ledger->written = json_object()) ? 0 : -ENOMEM;
}

static char *join(const json_t *texts)
{
    char *joined = strdup("");
    const json_t *text;
    size_t i;

    json_array_foreach (texts, i, text) {
        CLEANUP(freep) char *before = joined;

        joined =
            before ? text_format("%s%s%s", before, i ? " " : "", json_string_value(text)) : NULL;
    }
    return joined;
}

static int record_settings(struct broker *broker, const struct settings *settings)
{
    const json_t *report = settings_report(settings);
    CLEANUP(freep) char *values = json_dumps(json_object_get(report, "settings"), JSON_COMPACT);
    CLEANUP(freep) char *weakened = join(json_object_get(report, "weakened"));
    const char *name = identity_name(broker), *digest = settings_digest(settings);

    if (!values || !weakened)
        return -ENOMEM;
    return audit_record(AUDIT_SETTINGS,
                        AUDIT_FIELDS({"ACCOUNT", name}, {"POLICY", digest}, {"SETTINGS", values},
                                     {"WEAKENED", *weakened ? weakened : NULL}),
                        "%s: settings %.12s in force%s%s", name, digest,
                        *weakened ? "; the boundary is lowered by " : "", weakened);
}

static int record_ignored(struct broker *broker, const struct settings *settings,
                          const json_t *entry)
{
    const char *name = identity_name(broker), *key = "", *source = "", *reason = "";

    json_unpack((json_t *)entry, "{s?s s?s s?s}", "key", &key, "source", &source, "reason",
                &reason);
    return audit_record(AUDIT_SETTING_IGNORED,
                        AUDIT_FIELDS({"ACCOUNT", name}, {"POLICY", settings_digest(settings)},
                                     {"KEY", key}, {"SOURCE", source}, {"REASON", reason}),
                        "%s: ignored %s in %s: %s", name, key, source, reason);
}

/* A list can have thousands of ignored entries. One record speaks for a key in a file. */
static int record_all_ignored(struct broker *broker, struct settings *settings, bool first_use)
{
    const struct settings_account *account = &broker->account->identity;
    json_auto_t *ignored = json_copy(json_object_get(settings_report(settings), "ignored"));
    json_t *written = broker->ledger->written, *entry;
    size_t i, count = 0;
    int result;

    if (!ignored)
        return -ENOMEM;
    if (first_use && explain_may_ignore(account, settings))
        explain_skipped(account, settings, NULL, ignored, NULL);
    json_array_foreach (ignored, i, entry) {
        json_auto_t *identity =
            json_pack("[s O? O? O?]", settings_digest(settings), json_object_get(entry, "key"),
                      json_object_get(entry, "source"), json_object_get(entry, "reason"));
        CLEANUP(freep) char *mark = json_dumps(identity, JSON_COMPACT);

        if (!mark)
            return -ENOMEM;
        if (json_object_get(written, mark) || count++ >= IGNORED_RECORDS_MAX)
            continue;
        if ((result = record_ignored(broker, settings, entry)) < 0)
            return result;
        json_object_set_new(written, mark, json_true());
    }
    return 0;
}

int ledger_settings(struct broker *broker, struct settings *settings)
{
    struct ledger *ledger = broker->ledger;
    const char *digest = settings_digest(settings);
    time_t day = time(NULL) / DAY;
    bool first_use;
    int result = 0;

    if (day == ledger->day && settings == ledger->last)
        return 0;
    if (day != ledger->day || json_object_size(ledger->written) > REMEMBERED_MAX)
        json_object_clear(ledger->written);
    ledger->day = day;
    settings_unref(take_ptr(&ledger->last));
    first_use = !json_object_get(ledger->written, digest);
    if (first_use)
        result = record_settings(broker, settings);
    if (result < 0 || (result = record_all_ignored(broker, settings, first_use)) < 0)
        return result;
    json_object_set_new(ledger->written, digest, json_true());
    ledger->last = settings_ref(settings);
    return 0;
}

void ledger_forget(struct broker *broker)
{
    broker->ledger->day = 0;
}

static int end_flood(sd_event_source *source, uint64_t now, void *data)
{
    struct broker *broker = data;
    struct ledger *ledger = broker->ledger;
    const char *name = identity_name(broker);
    char count[16];

    snprintf(count, sizeof(count), "%u", ledger->n_refusals - FLOOD_RECORDS_MAX);
    if (ledger->n_refusals > FLOOD_RECORDS_MAX)
        audit_record(
            AUDIT_REFUSED,
            AUDIT_FIELDS({"ACCOUNT", name}, {"REASON", ledger->flood_reason}, {"COUNT", count}),
            "%s: refused %s more requests; the last: %s", name, count, ledger->flood_reason);
    ledger->n_refusals = 0;
    return 0;
}

void ledger_refusal_in_flood(struct broker *broker, const char *reason)
{
    struct ledger *ledger = broker->ledger;
    const char *name = identity_name(broker);

    if (ledger->n_refusals++ == 0)
        broker_set_timer(broker, &ledger->flood_end, SECOND, end_flood, broker);
    if (ledger->n_refusals > FLOOD_RECORDS_MAX)
        snprintf(ledger->flood_reason, sizeof(ledger->flood_reason), "%s", reason);
    else
        audit_record(AUDIT_REFUSED, AUDIT_FIELDS({"ACCOUNT", name}, {"REASON", reason}),
                     "%s: refused: %s", name, reason);
}

void ledger_free(struct broker *broker)
{
    end_flood(NULL, 0, broker);
    sd_event_source_unref(broker->ledger->flood_end);
    settings_unref(broker->ledger->last);
    json_decref(broker->ledger->written);
    free(take_ptr(&broker->ledger));
}

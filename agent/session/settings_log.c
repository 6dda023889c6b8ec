#include "agent/session/settings_log.h"

#include "agent/lib/text.h"
#include "agent/session/files/explain.h"
#include "agent/session/link.h"

#include <time.h>

#define DAY (24 * 60 * 60)
#define REMEMBERED_MAX 4096
#define IGNORED_RECORDS_MAX 100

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

static int record_settings(const struct settings *settings, char **error)
{
    const json_t *report = settings_report(settings);
    CLEANUP(freep)
    char *values = must(json_dumps(json_object_get(report, "settings"), JSON_COMPACT));
    CLEANUP(freep) char *weakened = join(json_object_get(report, "weakened"));
    const char *digest = settings_digest(settings);

    return link_record(AUDIT_SETTINGS,
                       AUDIT_FIELDS({"POLICY", digest}, {"SETTINGS", values},
                                    {"WEAKENED", *weakened ? weakened : NULL}),
                       error, ": settings %.12s in force%s%s", digest,
                       *weakened ? "; the boundary is lowered by " : "", weakened);
}

static int record_ignored(const struct settings *settings, const json_t *entry, char **error)
{
    const char *key = "", *source = "", *reason = "";

    json_unpack((json_t *)entry, "{s?s s?s s?s}", "key", &key, "source", &source, "reason",
                &reason);
    return link_record(AUDIT_SETTING_IGNORED,
                       AUDIT_FIELDS({"POLICY", settings_digest(settings)}, {"KEY", key},
                                    {"SOURCE", source}, {"REASON", reason}),
                       error, ": ignored %s in %s: %s", key, source, reason);
}

/* A list can have thousands of ignored entries. One record speaks for a key in a file. */
static int record_all_ignored(json_t *written, const struct settings_account *account,
                              struct settings *settings, bool first_use, char **error)
{
    json_auto_t *ignored = json_copy(json_object_get(settings_report(settings), "ignored"));
    json_t *entry;
    size_t i, count = 0;
    int result;

    if (first_use && explain_may_ignore(account, settings))
        explain_skipped(account, settings, NULL, ignored, NULL, NULL);
    json_array_foreach (ignored, i, entry) {
        json_auto_t *identity =
            json_pack("[s O? O? O?]", settings_digest(settings), json_object_get(entry, "key"),
                      json_object_get(entry, "source"), json_object_get(entry, "reason"));
        CLEANUP(freep) char *mark = must(json_dumps(identity, JSON_COMPACT));

        if (json_object_get(written, mark) || count++ >= IGNORED_RECORDS_MAX)
            continue;
        if ((result = record_ignored(settings, entry, error)) < 0)
            return result;
        json_object_set_new(written, mark, json_true());
    }
    return 0;
}

int settings_log_add(struct settings_log *log, const struct settings_account *account,
                     struct settings *settings, char **error)
{
    const char *digest = settings_digest(settings);
    time_t day = time(NULL) / DAY;
    bool first_use;
    int result = 0;

    if (day == log->day && settings == log->last)
        return 0;
    if (!log->written)
        log->written = json_object();
    if (day != log->day || json_object_size(log->written) > REMEMBERED_MAX)
        json_object_clear(log->written);
    log->day = day;
    settings_unref(take_ptr(&log->last));
    first_use = !json_object_get(log->written, digest);
    if (first_use)
        result = record_settings(settings, error);
    if (result < 0 ||
        (result = record_all_ignored(log->written, account, settings, first_use, error)) < 0)
        return result;
    json_object_set_new(log->written, digest, json_true());
    log->last = settings_ref(settings);
    return 0;
}

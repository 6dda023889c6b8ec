#include "agent/lib/reader/reader.h"

#include "agent/lib/audit/events.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/reader/duplicates.h"
#include "agent/lib/reader/fallback.h"
#include "agent/lib/reader/resume.h"
#include "agent/lib/text.h"

struct reader {
    struct reader_query query;
    sd_journal *journal;
    bool positioned;       /* the journal has given an entry */
    json_t *ahead;         /* the journal's next record */
    struct resume *resume; /* if the query has a position */
    struct fallback *fallback;
    struct duplicates *duplicates;
};

/* All but the first wrote the records of earlier releases. */
static const char *const writers[] = {"paddock-log", "paddockd", "paddock", "paddock-record",
                                      "paddock-watch"};
static const char *const kept_fields[] = {
    "PADDOCK_", "MESSAGE", "PRIORITY=", "_HOSTNAME=",  "_BOOT_ID=",         "_MACHINE_ID=",
    "_UID=",    "_PID=",   "_EXE=",     "_TRANSPORT=", "SYSLOG_IDENTIFIER="};

json_t *reader_group(json_t *parent, const char *key)
{
    if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

/*
 * The kernel vouches for _UID. journald looks _EXE up afterwards, so a writer that has exited has
 * none, and one that was upgraded is "(deleted)". The PAM module refuses from within any program.
 */
bool reader_is_trusted(const json_t *record)
{
    const char *name = strrchr(reader_text(record, "_EXE"), '/');

    if (!streq(reader_text(record, "_UID"), "0") ||
        !streq(reader_text(record, "_TRANSPORT"), "journal"))
        return false;
    if (!json_object_get(record, "PADDOCK_SEQ"))
        return streq(reader_text(record, "PADDOCK_EVENT"), "refused");
    for (size_t i = 0; name && i < COUNT(writers); i++) {
        const char *rest = starts_with(name + 1, writers[i]) ? name + 1 + strlen(writers[i]) : "?";

        if (streq(rest, "") || streq(rest, " (deleted)"))
            return true;
    }
    return !name;
}

static bool is_among(const char *const *wanted, const json_t *record, const char *field)
{
    while (wanted && *wanted && !streq(*wanted, reader_text(record, field)))
        wanted++;
    return !wanted || *wanted;
}

bool reader_is_wanted(const struct reader_query *query, const json_t *record)
{
    const char *event = reader_text(record, "PADDOCK_EVENT");
    uint64_t time = reader_time(record);

    if (time < query->since || time >= query->until ||
        (query->only_unconfined && !streq(reader_text(record, "PADDOCK_CONFINED"), "no")) ||
        (!query->has_probes && json_object_get(record, "PADDOCK_PROBE")) ||
        !is_among(query->accounts, record, "PADDOCK_ACCOUNT") ||
        !is_among(query->sessions, record, "PADDOCK_SESSION") ||
        (query->task && !streq(query->task, reader_text(record, "PADDOCK_TASK"))))
        return false;
    for (int i = 0; i < AUDIT_EVENT_COUNT; i++)
        if (query->events & 1U << i && streq(event, audit_events[i].name))
            return true;
    return query->events == 0;
}

static int add_field(json_t *record, const char *field, size_t size)
{
    CLEANUP(freep) char *name = NULL, *escaped = NULL;
    char *value;
    json_t *text;
    size_t i = 0;

    while (i < COUNT(kept_fields) && (size < strlen(kept_fields[i]) ||
                                      memcmp(field, kept_fields[i], strlen(kept_fields[i])) != 0))
        i++;
    if (i == COUNT(kept_fields))
        return 0;
    value = name = must(strndup(field, size));
    strsep(&value, "=");
    if (!value)
        return 0;
    if (!(text = json_string(value)) && (escaped = text_escape_lines(value)))
        text = json_string(escaped);
    return json_object_set_new(record, name, text) < 0 ? -EBADMSG : 0;
}

static int read_entry(sd_journal *journal, json_t **record)
{
    json_auto_t *entry = NULL;
    const void *field;
    uint64_t time;
    size_t size;
    int result = sd_journal_get_realtime_usec(journal, &time);

    if (result < 0)
        return result;
    entry =
        json_pack("{so}", "__REALTIME_TIMESTAMP", json_sprintf("%llu", (unsigned long long)time));
    while ((result = sd_journal_enumerate_data(journal, &field, &size)) > 0)
        if ((result = add_field(entry, field, size)) < 0)
            return result;
    if (result == 0)
        *record = json_incref(entry);
    return result;
}

/*
 * Reads past `until`, since the clocks of merged hosts disagree, but without loading those entries.
 * A damaged entry is passed over, and so shows as a gap.
 */
static int advance_journal(struct reader *reader)
{
    while (!reader->ahead) {
        json_auto_t *record = NULL;
        uint64_t time;
        int result =
            reader->resume ? resume_next(reader->resume) : sd_journal_next(reader->journal);

        if (result <= 0)
            return result;
        reader->positioned = true;
        if (sd_journal_get_realtime_usec(reader->journal, &time) >= 0 &&
            time >= reader->query.until)
            continue;
        result = read_entry(reader->journal, &record);
        if (result < 0 && result != -EBADMSG)
            return result;
        if (record && reader_is_trusted(record))
            reader->ahead = json_incref(record);
        else if (reader->resume)
            resume_pass(reader->resume);
    }
    return 0;
}

int reader_next(struct reader *reader, json_t **record)
{
    for (;;) {
        json_auto_t *next = NULL;
        int result = advance_journal(reader);

        if (result >= 0)
            result = fallback_next(reader->fallback,
                                   reader->ahead ? reader_time(reader->ahead) : UINT64_MAX, &next);
        if (result < 0)
            return result;
        if (!next && reader->ahead && reader->resume)
            resume_pass(reader->resume);
        if (!next && !(next = take_ptr(&reader->ahead)))
            return 0;
        if (!duplicates_seen(reader->duplicates, next) && reader_is_wanted(&reader->query, next)) {
            *record = json_incref(next);
            return 1;
        }
    }
}

static int rewind_journal(struct reader *reader)
{
    return reader->query.since ? sd_journal_seek_realtime_usec(reader->journal, reader->query.since)
                               : sd_journal_seek_head(reader->journal);
}

int reader_wait(struct reader *reader, unsigned milliseconds)
{
    int result = sd_journal_wait(reader->journal, milliseconds * 1000ULL);

    if (result >= 0 && !reader->positioned)
        result = rewind_journal(reader);
    return result < 0 ? result : fallback_refresh(reader->fallback);
}

uint64_t reader_unreadable(const struct reader *reader)
{
    return fallback_unreadable(reader->fallback);
}

const struct list *reader_unread(const struct reader *reader)
{
    return fallback_unread(reader->fallback);
}

static int match(sd_journal *journal, const char *field, const char *value)
{
    CLEANUP(freep) char *text = text_format("%s=%s", field, value);

    return sd_journal_add_match(journal, text, 0);
}

void reader_list_accounts(struct reader *reader, struct list *accounts)
{
    static const size_t prefix = sizeof("PADDOCK_ACCOUNT=") - 1;
    CLEANUP(list_clear) struct list claimed = {0};
    const void *field;
    size_t size;

    if (sd_journal_query_unique(reader->journal, "PADDOCK_ACCOUNT") < 0)
        return;
    SD_JOURNAL_FOREACH_UNIQUE(reader->journal, field, size)
    {
        list_take(&claimed, must(strndup((const char *)field + prefix, size - prefix)));
    }
    for (size_t i = 0; i < claimed.count; i++) {
        sd_journal_flush_matches(reader->journal);
        if (match(reader->journal, "_UID", "0") >= 0 &&
            match(reader->journal, "PADDOCK_ACCOUNT", claimed.items[i]) >= 0 &&
            sd_journal_seek_head(reader->journal) >= 0 && sd_journal_next(reader->journal) > 0)
            list_add(accounts, claimed.items[i]);
    }
}

/* Lets the journal's index skip most of what reader_is_wanted() would. */
static int select_entries(struct reader *reader)
{
    const struct reader_query *query = &reader->query;
    int result = match(reader->journal, "SYSLOG_IDENTIFIER", "paddock");

    for (const char *const *name = query->accounts; result >= 0 && name && *name; name++)
        result = match(reader->journal, "PADDOCK_ACCOUNT", *name);
    for (const char *const *id = query->sessions; result >= 0 && id && *id; id++)
        result = match(reader->journal, "PADDOCK_SESSION", *id);
    if (result >= 0 && query->task)
        result = match(reader->journal, "PADDOCK_TASK", query->task);
    if (result >= 0 && query->only_unconfined)
        result = match(reader->journal, "PADDOCK_CONFINED", "no");
    for (int i = 0; result >= 0 && i < AUDIT_EVENT_COUNT; i++)
        if (query->events & 1U << i)
            result = match(reader->journal, "PADDOCK_EVENT", audit_events[i].name);
    return result < 0 ? result : rewind_journal(reader);
}

int reader_settle_files(sd_journal *journal)
{
    int result = sd_journal_get_fd(journal);

    while (result >= 0 && (result = sd_journal_process(journal)) == SD_JOURNAL_INVALIDATE)
        continue;
    return result;
}

static int open_journal(struct reader *reader, char **error)
{
    const char *directory = reader->query.directory;
    json_t *position = reader->query.position;
    int result = directory
                     ? sd_journal_open_directory(&reader->journal, directory, 0)
                     : sd_journal_open(&reader->journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);
    int settled = result < 0 ? result : reader_settle_files(reader->journal);

    /* A position would pass a missed file for good. Other queries must work without inotify. */
    if (position)
        result = settled;
    /* sd-journal passes over the files that it may not open, which would look like innocence. */
    if (result >= 0 && !directory && geteuid() != 0 && sd_journal_next(reader->journal) <= 0)
        return text_fail(error, -EACCES,
                         "cannot read the system journal; run this as root or in the group "
                         "systemd-journal, outside a sandbox");
    if (result >= 0)
        result = sd_journal_set_data_threshold(reader->journal, 0);
    if (result >= 0)
        result = position ? resume_open(reader->journal, reader_group(position, "journal"),
                                        &reader->resume)
                          : select_entries(reader);
    if (result < 0)
        return text_fail(error, result, "cannot read the journal in %s: %m",
                         directory ? directory : "/var/log/journal");
    return 0;
}

int reader_open(const struct reader_query *query, struct reader **reader, char **error)
{
    CLEANUP(reader_freep) struct reader *opened = allocate(1, sizeof(*opened));
    const char *folder = query->directory ? query->directory : PADDOCK_LOG_DIR;
    json_t *offsets = query->position ? reader_group(query->position, "files") : NULL;
    int result;

    opened->duplicates = duplicates_new();
    opened->query = *query;
    if ((result = open_journal(opened, error)) < 0)
        return result;
    if ((result = fallback_open(folder, offsets, &opened->fallback)) < 0)
        return text_fail(error, result, "cannot read the fallback files in %s: %m", folder);
    *reader = take_ptr(&opened);
    return 0;
}

void reader_freep(struct reader **reader)
{
    if (!*reader)
        return;
    resume_free((*reader)->resume);
    sd_journal_close((*reader)->journal);
    json_decref((*reader)->ahead);
    fallback_free((*reader)->fallback);
    free((*reader)->duplicates);
    free(take_ptr(reader));
}

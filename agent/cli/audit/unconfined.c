#include "agent/cli/audit/unconfined.h"

#include "agent/lib/reader/reader.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/watch.h"

/* state[host] is the host's last daemon-start, heartbeat or daemon-stop record. */

#define SILENCE_MAX (2 * WATCH_HEARTBEAT_SECONDS * SECOND)

static bool is_event(const json_t *record, const char *event)
{
    return streq(reader_text(record, "PADDOCK_EVENT"), event);
}

bool unconfined_is_finding(const json_t *record)
{
    return streq(reader_text(record, "PADDOCK_CONFINED"), "no") || is_event(record, "stray") ||
           is_event(record, "release") || *reader_text(record, "PADDOCK_WEAKENED") ||
           streq(reader_text(record, "PADDOCK_PAM"), WATCH_PAM_BROKEN);
}

/* Why nobody was watching from `last` on, or NULL. */
static const char *lapse(const json_t *last, uint64_t until, bool restarted)
{
    if (is_event(last, "daemon-stop"))
        return "the daemon was stopped";
    if (restarted)
        return "the daemon ended without a record";
    return until > reader_time(last) + SILENCE_MAX ? "no heartbeat" : NULL;
}

/* `next` is NULL for a period that has not ended. */
static void add_period(const json_t *last, const json_t *next, const char *reason, json_t *found)
{
    char from[TIMESTAMP_TEXT_SIZE], end[TIMESTAMP_TEXT_SIZE];
    const char *until = next ? timestamp_format(reader_time(next), end) : NULL;
    json_t *message;

    if (!reason)
        return;
    timestamp_format(reader_time(last), from);
    message = until ? json_sprintf("unwatched from %s until %s: %s", from, until, reason)
                    : json_sprintf("unwatched since %s: %s", from, reason);
    json_array_append_new(found, json_pack("{ss ss ss ss ss* ss so}", "__REALTIME_TIMESTAMP",
                                           reader_text(last, "__REALTIME_TIMESTAMP"), "_HOSTNAME",
                                           reader_text(last, "_HOSTNAME"), "PADDOCK_EVENT",
                                           "unwatched", "PADDOCK_FROM", from, "PADDOCK_UNTIL",
                                           until, "PADDOCK_REASON", reason, "MESSAGE", message));
}

void unconfined_add(json_t *state, json_t *record, json_t *found)
{
    const char *host = reader_text(record, "_HOSTNAME");
    const json_t *last = json_object_get(state, host);
    bool started = is_event(record, "daemon-start");

    if (started || is_event(record, "heartbeat") || is_event(record, "daemon-stop")) {
        bool same_boot =
            last && streq(reader_text(last, "_BOOT_ID"), reader_text(record, "_BOOT_ID"));
        const char *reason = same_boot ? lapse(last, reader_time(record), started) : NULL;

        add_period(last, record, reason, found);
        json_object_set(state, host, record);
    }
    if (unconfined_is_finding(record))
        json_array_append(found, record);
}

void unconfined_finish(json_t *state, uint64_t end, json_t *found)
{
    const char *host;
    json_t *last;

    json_object_foreach (state, host, last)
        add_period(last, NULL, lapse(last, end, false), found);
}

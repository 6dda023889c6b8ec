#include "agent/cli/audit/shipped.h"

#include "agent/cli/audit/runs.h"
#include "agent/lib/rate.h"
#include "agent/lib/reader/reader.h"

#define RUNS_MAX 4096
#define STAMP_SLACK ((json_int_t)SECOND / 100) /* between a writer's time and journald's */

/*
 * state[boot] has the runs of `numbers`, the `latest` time among them, and the last number that
 * came from the `journal`. If numbering has started again, that was after the time `since`.
 */
static json_int_t get(const json_t *boot, const char *key)
{
    return json_integer_value(json_object_get(boot, key));
}

static void set(json_t *boot, const char *key, json_int_t value)
{
    json_object_set_new(boot, key, json_integer(value));
}

/*
 * Numbers start again if /run/paddock is removed. Otherwise they reach the journal in order, and a
 * lower one is never from a later time.
 */
static bool starts_again(const json_t *boot, json_int_t number, json_int_t time, bool in_journal)
{
    const json_t *runs = json_object_get(boot, "numbers");

    if (in_journal)
        return number <= get(boot, "journal");
    return number <= runs_last(runs, json_array_size(runs) - 1) &&
           time - STAMP_SLACK > get(boot, "latest");
}

bool shipped_before(json_t *state, const json_t *record)
{
    json_int_t number = (json_int_t)reader_number(record, "PADDOCK_SEQ");
    json_int_t time = (json_int_t)reader_time(record);
    bool is_copy = json_object_get(record, "PADDOCK_COPY") != NULL;
    bool in_journal = !is_copy && reader_is_trusted(record), is_new;
    json_t *boot, *runs;

    if (number <= 0 || number == INT64_MAX)
        return false;
    boot = reader_group(state, reader_text(record, "_BOOT_ID"));
    if (time <= get(boot, "since"))
        return false;
    if (!json_object_get(boot, "numbers") || starts_again(boot, number, time, in_journal)) {
        json_object_set_new(boot, "numbers", json_array());
        set(boot, "since", get(boot, "latest"));
        set(boot, "journal", 0);
    }
    if (in_journal)
        set(boot, "journal", number);
    if (time > get(boot, "latest"))
        set(boot, "latest", time);
    runs = json_object_get(boot, "numbers");
    is_new = runs_add(runs, number);
    if (json_array_size(runs) > RUNS_MAX)
        json_array_remove(runs, 0);
    return !is_new && (is_copy || in_journal);
}

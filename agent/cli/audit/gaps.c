#include "agent/cli/audit/gaps.h"

#include "agent/lib/reader/reader.h"

/*
 * state[host][boot] is {seen, expected, begins}. `seen` is a sorted array of the runs of numbers
 * that have been seen, each as [first, last]. `begins` is the time of the lowest.
 */
enum {
    FIRST,
    LAST
};

static json_int_t bound(const json_t *runs, size_t index, int which)
{
    return json_integer_value(json_array_get(json_array_get(runs, index), which));
}

static void set_bound(json_t *runs, size_t index, int which, json_int_t number)
{
    json_integer_set(json_array_get(json_array_get(runs, index), which), number);
}

static json_t *find_boot(json_t *state, const char *host, const char *id)
{
    json_t *boot = reader_group(reader_group(state, host), id);

    if (!json_object_get(boot, "seen"))
        json_object_set_new(boot, "seen", json_array());
    return boot;
}

static void mark(json_t *runs, json_int_t number)
{
    size_t count = json_array_size(runs), at = count;
    bool joins_before, joins_after;

    while (at > 0 && bound(runs, at - 1, FIRST) > number)
        at--;
    if (at > 0 && bound(runs, at - 1, LAST) >= number)
        return;
    joins_before = at > 0 && bound(runs, at - 1, LAST) == number - 1;
    joins_after = at < count && bound(runs, at, FIRST) - 1 == number;
    if (joins_before && joins_after) {
        set_bound(runs, at - 1, LAST, bound(runs, at, LAST));
        json_array_remove(runs, at);
    } else if (joins_before) {
        set_bound(runs, at - 1, LAST, number);
    } else if (joins_after) {
        set_bound(runs, at, FIRST, number);
    } else {
        json_array_insert_new(runs, at, json_pack("[II]", number, number));
    }
}

void gaps_add(json_t *state, const json_t *record)
{
    uint64_t number = reader_number(record, "PADDOCK_SEQ");
    json_t *boot, *runs;

    if (number == 0 || number >= INT64_MAX)
        return;
    boot = find_boot(state, reader_text(record, "_HOSTNAME"), reader_text(record, "_BOOT_ID"));
    runs = json_object_get(boot, "seen");
    mark(runs, (json_int_t)number);
    if (bound(runs, 0, FIRST) == (json_int_t)number)
        json_object_set_new(boot, "begins", json_integer((json_int_t)reader_time(record)));
}

bool gaps_expect(json_t *state, const char *host, const char *boot, uint64_t last)
{
    json_t *found = find_boot(state, host, boot), *runs = json_object_get(found, "seen");

    json_object_set_new(found, "expected", json_integer((json_int_t)last));
    return (uint64_t)bound(runs, json_array_size(runs) - 1, LAST) >= last;
}

bool gaps_is_whole(const json_t *state, const char *host, const char *boot)
{
    const json_t *runs =
        json_object_get(json_object_get(json_object_get(state, host), boot), "seen");

    return json_array_size(runs) == 1 && bound(runs, 0, FIRST) == 1;
}

static void add_gap(json_t *gaps, json_int_t first, json_int_t last, json_int_t *missing)
{
    if (first > last)
        return;
    *missing += last - first + 1;
    json_array_append_new(gaps, json_pack("{sIsI}", "first", first, "last", last));
}

static json_t *report_boot(const char *host, const char *id, const json_t *boot, bool earliest,
                           json_int_t *missing)
{
    const json_t *runs = json_object_get(boot, "seen");
    json_int_t expected = json_integer_value(json_object_get(boot, "expected"));
    json_int_t records = 0, last = earliest && json_array_size(runs) ? bound(runs, 0, FIRST) : 0;
    json_int_t before = last > 0 ? last - 1 : 0;
    json_auto_t *gaps = json_array();

    for (size_t i = 0; i < json_array_size(runs); i++) {
        add_gap(gaps, last + 1, bound(runs, i, FIRST) - 1, missing);
        last = bound(runs, i, LAST);
        records += last - bound(runs, i, FIRST) + 1;
    }
    add_gap(gaps, last + 1, expected, missing);
    return json_pack("{sssssIsIsIsOsIsO?}", "host", host, "boot", id, "records", records, "first",
                     bound(runs, 0, FIRST), "last", last, "gaps", gaps, "before", before, "begins",
                     json_object_get(boot, "begins"));
}

/* Objects keep the order in which their keys came, which for boots is the order of time. */
json_t *gaps_report(json_t *state)
{
    json_auto_t *list = json_array();
    json_int_t missing = 0;
    const char *host, *id;
    json_t *boots, *boot;

    json_object_foreach (state, host, boots) {
        bool earliest = true;

        json_object_foreach (boots, id, boot) {
            json_array_append_new(list, report_boot(host, id, boot, earliest, &missing));
            earliest = false;
        }
    }
    return json_pack("{sIsO}", "missing", missing, "boots", list);
}

#include "agent/cli/audit/gaps.h"

#include "agent/cli/audit/runs.h"
#include "agent/lib/cleanup.h"
#include "agent/lib/reader/reader.h"

/*
 * state[boot] is {host, first_host, seen, expected, begins}, since a host's name can change while
 * it runs. `seen` has the runs of numbers that have been seen. `begins` is the time of the lowest.
 */
static json_t *find_boot(json_t *state, const char *host, const char *id)
{
    json_t *boot = reader_group(state, id);

    if (!json_object_get(boot, "seen"))
        json_object_update_new(boot, json_pack("{s[] ss}", "seen", "first_host", host));
    if (!streq(reader_text(boot, "host"), host))
        json_object_set_new(boot, "host", json_string(host));
    return boot;
}

bool gaps_add(json_t *state, const json_t *record)
{
    uint64_t number = reader_number(record, "PADDOCK_SEQ");
    json_t *boot, *runs;

    if (number == 0 || number >= INT64_MAX)
        return true;
    boot = find_boot(state, reader_text(record, "_HOSTNAME"), reader_text(record, "_BOOT_ID"));
    runs = json_object_get(boot, "seen");
    if (!runs_add(runs, (json_int_t)number))
        return false;
    if (runs_first(runs, 0) == (json_int_t)number)
        json_object_set_new(boot, "begins", json_integer((json_int_t)reader_time(record)));
    return true;
}

bool gaps_expect(json_t *state, const char *host, const char *boot, uint64_t last)
{
    json_t *found = find_boot(state, host, boot), *runs = json_object_get(found, "seen");

    json_object_set_new(found, "expected", json_integer((json_int_t)last));
    return (uint64_t)runs_last(runs, json_array_size(runs) - 1) >= last;
}

bool gaps_is_whole(const json_t *state, const char *boot)
{
    const json_t *runs = json_object_get(json_object_get(state, boot), "seen");

    return json_array_size(runs) == 1 && runs_first(runs, 0) == 1;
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
    json_int_t records = 0, last = earliest && json_array_size(runs) ? runs_first(runs, 0) : 0;
    json_int_t before = last > 0 ? last - 1 : 0;
    json_auto_t *gaps = json_array();

    for (size_t i = 0; i < json_array_size(runs); i++) {
        add_gap(gaps, last + 1, runs_first(runs, i) - 1, missing);
        last = runs_last(runs, i);
        records += last - runs_first(runs, i) + 1;
    }
    add_gap(gaps, last + 1, expected, missing);
    return json_pack("{sssssIsIsIsOsIsO?}", "host", host, "boot", id, "records", records, "first",
                     runs_first(runs, 0), "last", last, "gaps", gaps, "before", before, "begins",
                     json_object_get(boot, "begins"));
}

/* Objects keep the order in which their keys came, which for boots is the order of time. */
json_t *gaps_report(json_t *state)
{
    json_auto_t *list = json_array(), *hosts = json_object();
    json_int_t missing = 0;
    const char *id, *name;
    json_t *boot, *boots;

    json_object_foreach (state, id, boot) {
        const char *host = reader_text(boot, "host");
        bool earliest = !json_object_get(hosts, host) &&
                        !json_object_get(hosts, reader_text(boot, "first_host"));

        json_object_set_new(reader_group(hosts, host), id,
                            report_boot(host, id, boot, earliest, &missing));
    }
    json_object_foreach (hosts, name, boots)
        json_object_foreach (boots, id, boot)
            json_array_append(list, boot);
    return json_pack("{sIsO}", "missing", missing, "boots", list);
}

#include "agent/cli/audit/runs.h"

enum {
    FIRST,
    LAST
};

json_int_t runs_first(const json_t *runs, size_t index)
{
    return json_integer_value(json_array_get(json_array_get(runs, index), FIRST));
}

json_int_t runs_last(const json_t *runs, size_t index)
{
    return json_integer_value(json_array_get(json_array_get(runs, index), LAST));
}

static void set_bound(json_t *runs, size_t index, int which, json_int_t number)
{
    json_integer_set(json_array_get(json_array_get(runs, index), which), number);
}

bool runs_add(json_t *runs, json_int_t number)
{
    size_t count = json_array_size(runs), at = count;
    bool joins_before, joins_after;

    while (at > 0 && runs_first(runs, at - 1) > number)
        at--;
    if (at > 0 && runs_last(runs, at - 1) >= number)
        return false;
    joins_before = at > 0 && runs_last(runs, at - 1) == number - 1;
    joins_after = at < count && runs_first(runs, at) - 1 == number;
    if (joins_before && joins_after) {
        set_bound(runs, at - 1, LAST, runs_last(runs, at));
        json_array_remove(runs, at);
    } else if (joins_before) {
        set_bound(runs, at - 1, LAST, number);
    } else if (joins_after) {
        set_bound(runs, at, FIRST, number);
    } else {
        json_array_insert_new(runs, at, json_pack("[II]", number, number));
    }
    return true;
}

#include "agent/cli/policy/wish_list.h"

#include "agent/cli/ask.h"
#include "agent/lib/list.h"
#include "agent/lib/member.h"
#include "managed/report.h"

static json_int_t number(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

void wish_list_add_count(json_t *entry, const json_t *more)
{
    json_object_set_new(entry, "count",
                        json_integer(number(entry, "count") + number(more, "count")));
}

json_t *wish_list_count(json_t *list, const char *value, const json_t *attempt)
{
    json_t *entry = report_member(list, value, json_object);
    const char *program = member_text(attempt, "program");
    const char *verb = member_text(attempt, "access");

    if (json_object_size(entry) == 0 || (program && !strstr(cli_text(entry, "example"), " by ")))
        json_object_update_new(
            entry, json_pack("{ss so sO}", "value", value, "example",
                             json_sprintf("%s %s%s%s", verb ? verb : cli_text(attempt, "action"),
                                          cli_text(attempt, "target"), program ? " by " : "",
                                          program ? program : ""),
                             "time", json_object_get(attempt, "time")));
    wish_list_add_count(entry, attempt);
    return entry;
}

void wish_list_decline(json_t *declined, const char *value, const json_t *attempt,
                       const char *reason)
{
    json_object_set_new(wish_list_count(declined, value, attempt), "reason", json_string(reason));
}

json_t *wish_list_sorted(json_t *list)
{
    CLEANUP(list_clear) struct list keys = {0};
    json_t *array = json_array(), *entry;
    const char *key;

    json_object_foreach (list, key, entry)
        list_add(&keys, key);
    list_sort(&keys);
    for (size_t i = 0; i < keys.count; i++)
        json_array_append(array, json_object_get(list, keys.items[i]));
    return array;
}

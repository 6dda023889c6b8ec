#include "agent/lib/reader/cuts.h"

#include "agent/lib/reader/reader.h"

#include <errno.h>

static int increase(json_t *tally, const char *name, uint64_t amount)
{
    uint64_t sum = (uint64_t)json_integer_value(json_object_get(tally, name)) + amount;

    return json_object_set_new(tally, name, json_integer((json_int_t)sum));
}

int cuts_add(json_t *state, const json_t *record)
{
    uint64_t lost = reader_number(record, "PADDOCK_CUT");
    uint64_t bytes = lost + reader_number(record, "PADDOCK_OVERFLOW");
    json_t *tally;

    if (bytes == 0)
        return 0;
    tally = reader_group(reader_group(state, reader_text(record, "_HOSTNAME")),
                         reader_text(record, "PADDOCK_ACCOUNT"));
    if (increase(tally, "records", 1) < 0 || increase(tally, "bytes", bytes) < 0 ||
        increase(tally, "lost_bytes", lost) < 0)
        return -ENOMEM;
    return 0;
}

json_t *cuts_report(json_t *state)
{
    json_auto_t *list = json_array();
    const char *host, *account;
    json_t *accounts, *tally;

    json_object_foreach (state, host, accounts)
        json_object_foreach (accounts, account, tally) {
            json_auto_t *entry = json_pack("{ssss}", "host", host, "account", account);

            if (json_object_update(entry, tally) < 0 || json_array_append(list, entry) < 0)
                return NULL;
        }
    return json_incref(list);
}

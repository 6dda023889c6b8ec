#include "agent/cli/audit/overflow.h"

#include "agent/lib/reader/reader.h"

static void increase(json_t *tally, const char *name, uint64_t amount)
{
    uint64_t sum = (uint64_t)json_integer_value(json_object_get(tally, name)) + amount;

    json_object_set_new(tally, name, json_integer((json_int_t)sum));
}

void overflow_add(json_t *state, const json_t *record)
{
    uint64_t lost = reader_number(record, "PADDOCK_CUT");
    uint64_t bytes = lost + reader_number(record, "PADDOCK_OVERFLOW");
    json_t *tally;

    if (bytes == 0)
        return;
    tally = reader_group(reader_group(state, reader_text(record, "_HOSTNAME")),
                         reader_text(record, "PADDOCK_ACCOUNT"));
    increase(tally, "records", 1);
    increase(tally, "bytes", bytes);
    increase(tally, "lost_bytes", lost);
}

json_t *overflow_report(json_t *state)
{
    json_t *list = json_array();
    const char *host, *account;
    json_t *accounts, *tally;

    json_object_foreach (state, host, accounts)
        json_object_foreach (accounts, account, tally) {
            json_t *entry = json_pack("{ssss}", "host", host, "account", account);

            json_object_update(entry, tally);
            json_array_append_new(list, entry);
        }
    return list;
}

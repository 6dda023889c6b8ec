#include "agent/cli/audit/summary.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/reader/reader.h"

#define SENDERS_MAX 10
#define INVALID "invalid"

const struct summary_count summary_counts[] = {
    {"sessions", "session-open"},
    {"tasks", "task", "PADDOCK_ACTION", "start"},
    {"commands", "command"},
    {"programs", "exec"},
    {"connections", "egress", "PADDOCK_VERDICT", "allow"},
    {"requests", "request", "PADDOCK_VERDICT", "allow"},
    {"pushes", "push", "PADDOCK_VERDICT", "allow"},
    {"denials", "egress request push", "PADDOCK_VERDICT", "deny"},
    {"refusals", "refused"},
    {"unconfined", "command session-open", "PADDOCK_CONFINED", "no"},
    {"strays", "stray"},
    {NULL},
};

static bool has_word(const char *words, const char *word)
{
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == strlen(word) && starts_with(words, word))
            return true;
    }
    return false;
}

bool summary_applies(const struct summary_count *count, const json_t *record)
{
    return has_word(count->events, reader_text(record, "PADDOCK_EVENT")) &&
           (!count->field || streq(reader_text(record, count->field), count->value));
}

json_int_t summary_weight(const json_t *record)
{
    uint64_t count = reader_number(record, "PADDOCK_COUNT");

    return count > 0 && count <= UINT32_MAX ? (json_int_t)count : 1;
}

static json_t *find_account(json_t *accounts, const char *name)
{
    json_t *account = json_object_get(accounts, name);

    if (account)
        return account;
    account = json_pack("{sssn}", "account", name, "settings");
    json_object_set_new(accounts, name, account);
    json_object_update_new(account, json_pack("{si si}", "bytes_in", 0, "bytes_out", 0));
    for (const struct summary_count *count = summary_counts; count->name; count++)
        json_object_set_new(account, count->name, json_integer(0));
    return account;
}

static void add_bytes(json_t *totals, const json_t *record)
{
    static const char *const names[][2] = {{"bytes_in", "PADDOCK_BYTES_IN"},
                                           {"bytes_out", "PADDOCK_BYTES_OUT"}};

    for (size_t i = 0; i < COUNT(names); i++) {
        uint64_t sum = json_integer_value(json_object_get(totals, names[i][0])) +
                       reader_number(record, names[i][1]);

        json_object_set_new(totals, names[i][0], json_integer((json_int_t)(sum & INT64_MAX)));
    }
}

void summary_add(json_t *state, const json_t *record)
{
    json_t *host = reader_group(state, reader_text(record, "_HOSTNAME")), *account;
    json_t *digest = json_object_get(record, "PADDOCK_POLICY");
    const char *event = reader_text(record, "PADDOCK_EVENT");
    const char *name = reader_text(record, "PADDOCK_ACCOUNT");
    bool is_about_policy = streq(event, "policy-invalid") || streq(event, "policy-loaded") ||
                           streq(event, "heartbeat");

    if (streq(event, "policy-invalid") || (streq(event, "heartbeat") && !digest))
        json_object_set_new(host, "policy", json_string(INVALID));
    else if (is_about_policy && digest)
        json_object_set(host, "policy", digest);
    if (is_about_policy || !*name)
        return;
    account = find_account(reader_group(host, "accounts"), name);
    if (digest)
        json_object_set(account, "settings", digest);
    /* A request's bytes are among those of its connection. */
    if (streq(event, "egress-close")) {
        add_bytes(account, record);
        add_bytes(reader_group(reader_group(reader_group(host, "sent"), name),
                               reader_text(record, "PADDOCK_HOST")),
                  record);
    }
    for (const struct summary_count *count = summary_counts; count->name; count++) {
        json_t *total = json_object_get(account, count->name);

        if (summary_applies(count, record))
            json_integer_set(total, json_integer_value(total) + summary_weight(record));
    }
}

/* "" if two policies are equally common: then nothing says which one is meant. */
static const char *usual_policy(json_t *state)
{
    json_auto_t *tally = json_object();
    const char *name, *usual = "";
    json_int_t most = 0;
    json_t *host;

    json_object_foreach (state, name, host) {
        const char *policy = reader_text(host, "policy");
        json_int_t hosts = json_integer_value(json_object_get(tally, policy)) + 1;

        if (!*policy || streq(policy, INVALID))
            continue;
        json_object_set_new(tally, policy, json_integer(hosts));
        if (hosts >= most) {
            usual = hosts > most ? policy : "";
            most = hosts;
        }
    }
    return usual;
}

static json_t *report_host(const char *name, json_t *host, bool drift)
{
    json_auto_t *list = json_array();
    json_t *accounts = json_object_get(host, "accounts"), *account;
    const char *key;

    json_object_foreach (accounts, key, account)
        json_array_append(list, account);
    return json_pack("{sssO?sbsO}", "host", name, "policy", json_object_get(host, "policy"),
                     "drift", drift, "accounts", list);
}

/* Keeps the largest, in order. */
static void rank_senders(json_t *senders, const char *host, json_t *sent)
{
    const char *account, *destination;
    json_t *destinations, *totals;

    json_object_foreach (sent, account, destinations) {
        json_object_foreach (destinations, destination, totals) {
            json_int_t bytes = json_integer_value(json_object_get(totals, "bytes_out"));
            size_t place = json_array_size(senders);

            while (place > 0 && json_integer_value(json_object_get(
                                    json_array_get(senders, place - 1), "bytes_out")) < bytes)
                place--;
            json_object_update_new(totals, json_pack("{ss ss ss}", "host", host, "account", account,
                                                     "destination", destination));
            json_array_insert(senders, place, totals);
            json_array_remove(senders, SENDERS_MAX);
        }
    }
}

json_t *summary_report(json_t *state)
{
    json_auto_t *hosts = json_array(), *drifted = json_array(), *senders = json_array();
    const char *usual = usual_policy(state), *name;
    json_t *host;

    json_object_foreach (state, name, host) {
        const char *policy = reader_text(host, "policy");
        bool drift = *policy && !streq(policy, usual);

        json_array_append_new(hosts, report_host(name, host, drift));
        rank_senders(senders, name, json_object_get(host, "sent"));
        if (drift)
            json_array_append_new(drifted, json_string(name));
    }
    return json_pack("{sOsOsO}", "hosts", hosts, "drift", drifted, "senders", senders);
}

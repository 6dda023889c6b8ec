#include "agent/cli/policy/attempts.h"

#include "agent/cli/audit/query.h"
#include "agent/cli/audit/unread.h"
#include "agent/cli/url.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/reader/timestamp.h"
#include "agent/lib/text.h"
#include "managed/domain.h"

#define ATTEMPTS_MAX 100000

static bool is(const json_t *record, const char *field, const char *value)
{
    return streq(reader_text(record, field), value);
}

static json_t *new_attempt(const char *action, const char *target, const char *verdict)
{
    return *target ? json_pack("{ss ss ss}", "action", action, "target", target, "verdict", verdict)
                   : NULL;
}

/* A denial with no key is not the policy's: a malformed request, for one. */
static json_t *from_egress(const json_t *record)
{
    const char *host = reader_text(record, "PADDOCK_HOST");
    char target[DOMAIN_AUTHORITY_MAX];
    struct domain_host parsed;

    if (!text_is_host(host) || domain_host_parse(host, strlen(host), &parsed) < 0 ||
        is(record, "PADDOCK_ROUTE", "published") ||
        (is(record, "PADDOCK_VERDICT", "deny") && is(record, "PADDOCK_KEY", "")))
        return NULL;
    domain_authority_format(parsed.name, (uint16_t)reader_number(record, "PADDOCK_PORT"), target);
    return new_attempt("connect", target, reader_text(record, "PADDOCK_VERDICT"));
}

/* A flood's shared record has no path, and a denial for another credential is not a rule's. */
static json_t *from_request(const json_t *record, bool is_push)
{
    const char *host = reader_text(record, "PADDOCK_HOST");
    const char *method = reader_text(record, "PADDOCK_METHOD");
    const char *ref = reader_text(record, "PADDOCK_REF");
    const char *path = is_push ? strchrnul(reader_text(record, "PADDOCK_REPOSITORY"), '/')
                               : reader_text(record, "PADDOCK_PATH");
    CLEANUP(freep) char *url = NULL, *target = NULL;
    struct domain_host parsed;

    if (!text_is_host(host) || domain_host_parse(host, strlen(host), &parsed) < 0 || *path != '/' ||
        streq(path, "/**") || is(record, "PADDOCK_KEY", "") ||
        is(record, "PADDOCK_KEY", "sandbox.credentials") ||
        is(record, "PADDOCK_REASON", "another ref of this push is refused") ||
        (is_push ? !*ref : !*method || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_")]))
        return NULL;
    url = url_from_record(parsed.name, (uint16_t)reader_number(record, "PADDOCK_PORT"), path);
    target = text_format("%s %s", is_push ? url : method, is_push ? ref : url);
    return new_attempt(is_push ? "push" : "request", target,
                       reader_text(record, "PADDOCK_VERDICT"));
}

static json_t *from_push(const json_t *record)
{
    const char *commit = reader_text(record, "PADDOCK_NEW");
    json_t *attempt = from_request(record, true);

    if (attempt && *commit && !commit[strspn(commit, "0")])
        json_object_set_new(attempt, "deletes", json_true());
    return attempt;
}

static json_t *from_file(const json_t *record)
{
    const char *path = reader_text(record, "PADDOCK_PATH");

    if (*path != '/')
        return NULL;
    if (!is(record, "PADDOCK_ACTION", "denied"))
        return new_attempt("write", path, "allow");
    return new_attempt(is(record, "PADDOCK_ACCESS", "read") ? "read" : "write", path, "deny");
}

static json_t *from_record(const json_t *record)
{
    const char *command = reader_text(record, "PADDOCK_COMMAND");
    const char *reason = reader_text(record, "PADDOCK_REASON");

    if (is(record, "PADDOCK_EVENT", "egress"))
        return from_egress(record);
    if (is(record, "PADDOCK_EVENT", "request"))
        return from_request(record, false);
    if (is(record, "PADDOCK_EVENT", "push"))
        return from_push(record);
    if (is(record, "PADDOCK_EVENT", "file"))
        return from_file(record);
    if (is(record, "PADDOCK_EVENT", "approval"))
        return is(record, "PADDOCK_KIND", "host") && is(record, "PADDOCK_VERDICT", "denied")
                   ? new_attempt("connect", reader_text(record, "PADDOCK_SUBJECT"), "refused")
                   : NULL;
    if (is(record, "PADDOCK_EVENT", "refused"))
        return starts_with(reason, "the command is denied by") ? new_attempt("run", command, "deny")
                                                               : NULL;
    if (is(record, "PADDOCK_CONFINED", "yes"))
        return new_attempt("run", command, "allow");
    return starts_with(reason, "excluded by") || starts_with(reason, "sandbox.enabled")
               ? new_attempt("run", command, "unconfined")
               : NULL;
}

/* Gives false if there is no room for it. */
static bool count_in(json_t *known, const json_t *record, json_t *attempt)
{
    static const char *const copied[][2] = {
        {"account", "PADDOCK_ACCOUNT"}, {"key", "PADDOCK_KEY"},         {"rule", "PADDOCK_RULE"},
        {"source", "PADDOCK_SOURCE"},   {"address", "PADDOCK_ADDRESS"}, {"route", "PADDOCK_ROUTE"},
        {"access", "PADDOCK_ACCESS"},   {"reason", "PADDOCK_REASON"},   {"program", "PADDOCK_EXE"},
        {"status", "PADDOCK_STATUS"},
    };
    uint64_t count = reader_number(record, "PADDOCK_COUNT");
    CLEANUP(freep)
    char *key = text_format("%s\n%s\n%s\n%s\n%s\n%s\n%d", reader_text(record, "PADDOCK_ACCOUNT"),
                            reader_text(attempt, "action"), reader_text(attempt, "target"),
                            reader_text(attempt, "verdict"), reader_text(record, "PADDOCK_RULE"),
                            reader_text(record, "PADDOCK_ACCESS"),
                            json_object_get(attempt, "deletes") != NULL);
    json_t *first = json_object_get(known, key);

    if (!first && json_object_size(known) == ATTEMPTS_MAX)
        return false;
    if (!first)
        json_object_set(known, key, first = attempt);
    for (size_t i = 0; i < COUNT(copied); i++)
        if (*reader_text(record, copied[i][1]))
            json_object_set(first, copied[i][0], json_object_get(record, copied[i][1]));
    json_object_set_new(first, "count",
                        json_integer(json_integer_value(json_object_get(first, "count")) +
                                     (count > 0 && count <= UINT32_MAX ? (json_int_t)count : 1)));
    json_object_set_new(first, "time", json_integer((json_int_t)(reader_time(record) / SECOND)));
    return true;
}

static int gather(struct reader *reader, json_t *known)
{
    for (;;) {
        json_auto_t *record = NULL, *attempt = NULL;
        int result = reader_next(reader, &record);

        if (result <= 0)
            return result;
        if ((attempt = from_record(record)) && !count_in(known, record, attempt))
            return -E2BIG;
    }
}

int attempts_read(const struct cli_call *call, const char *account, json_t **attempts)
{
    CLEANUP(reader_freep) struct reader *reader = NULL;
    CLEANUP(list_clear) struct list unread = {0};
    const char *accounts[] = {account, NULL}, *key;
    json_auto_t *known = json_object();
    CLEANUP(freep) char *error = NULL;
    struct reader_query query;
    json_t *attempt;
    int result = audit_query(call, &query);

    if (result != CLI_EXIT_OK)
        return result;
    query.accounts = account ? accounts : NULL;
    query.events = 1U << AUDIT_EGRESS | 1U << AUDIT_FILE | 1U << AUDIT_COMMAND |
                   1U << AUDIT_REFUSED | 1U << AUDIT_APPROVAL | 1U << AUDIT_REQUEST |
                   1U << AUDIT_PUSH;
    if (reader_open(&query, &reader, &error) < 0)
        return cli_fail("%s", error);
    if (!unread_tell(call->directory, reader, &unread))
        return CLI_EXIT_FINDING;
    if ((result = gather(reader, known)) == -E2BIG)
        return cli_fail("the record has more than 100,000 different attempts; narrow it with "
                        "--since, --until or --account");
    if (result < 0)
        return cli_fail("cannot read the records: %s", strerror(-result));
    unread_tell_of_damage(reader);
    *attempts = json_array();
    json_object_foreach (known, key, attempt)
        json_array_append(*attempts, attempt);
    return CLI_EXIT_OK;
}

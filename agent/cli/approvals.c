/* paddock approvals, approve, deny and revoke. */
#include "agent/cli/ask.h"
#include "agent/lib/account.h"
#include "agent/lib/paths.h"
#include "agent/lib/reader/timestamp.h"
#include "managed/policy.h"
#include "managed/rules.h"

#include <time.h>

#define DURATION_MAX (365 * 24 * 60 * 60)

/* Only to choose the socket; the broker decides. Anyone else gets the daemon's own refusal. */
static bool may_be_approver(void)
{
    CLEANUP(account_freep) struct account *caller = NULL;
    CLEANUP(policy_freep) struct policy *policy = NULL;
    CLEANUP(freep) char *error = NULL;
    const struct rules *rules;

    if (geteuid() == 0 || account_find(NULL, geteuid(), &caller, &error) < 0 || caller->designated)
        return false;
    if (policy_load(PADDOCK_POLICY_DIR, &policy, &error) < 0)
        return true;
    rules = policy_rules(policy);
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        for (char **group = caller->groups; rule->key == KEY_APPROVERS && rule->value && *group;
             group++)
            if (streq(*group, json_string_value(rule->value)))
                return true;
    return false;
}

/* The socket of an account that has other approvers gives no answer. */
static json_t *list_as_approver(enum wire_type type)
{
    CLEANUP(closedirp) DIR *sockets = opendir(PADDOCK_APPROVERS_DIR);
    json_t *all = json_array();
    const struct dirent *entry;

    while (sockets && (entry = readdir(sockets))) {
        struct wire_message request = WIRE_MESSAGE(type);
        json_auto_t *list = NULL;

        request.header.account = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (request.header.account != 0 && (list = cli_ask_as_approver(&request, true)))
            json_array_extend(all, list);
    }
    return all;
}

static void print_request(const json_t *request)
{
    json_int_t ends = json_integer_value(json_object_get(request, "expires"));
    const char *directory = cli_text(request, "cwd"), *by = cli_text(request, "grantedBy");
    char until[TIMESTAMP_TEXT_SIZE];

    printf("%s  %s%s%s, %s%s%s, ", cli_text(request, "id"), cli_text(request, "account"),
           *cli_text(request, "task") ? ", task " : "", cli_text(request, "task"),
           cli_text(request, "kind"), *directory ? " in " : "", directory);
    if (*by)
        printf("granted by %s until %s", by, timestamp_format((uint64_t)ends * SECOND, until));
    else
        printf("%lld s left", ends - time(NULL));
    printf("\n    %s", cli_text(request, "subject"));
    /* A URL or a ref is the account's text, and could imitate what follows it on its line. */
    if (json_object_get(request, "port"))
        printf("%sport %lld, by %s", streq(cli_text(request, "kind"), "host") ? ", " : "\n      ",
               json_integer_value(json_object_get(request, "port")),
               *cli_text(request, "program") ? cli_text(request, "program") : "an unknown program");
    if (*cli_text(request, "wrapper"))
        printf("\n      in: %s", cli_text(request, "wrapper"));
    putchar('\n');
}

int cli_approvals(const struct cli_call *call)
{
    enum wire_type type = call->granted ? WIRE_GRANTS : WIRE_APPROVALS;
    json_auto_t *requests = may_be_approver() ? list_as_approver(type) : cli_ask_all(type);
    const json_t *request;
    size_t i;

    if (!requests)
        return CLI_EXIT_FINDING;
    if (call->json)
        return cli_print_json(json_incref(requests));
    if (json_array_size(requests) == 0)
        puts(call->granted ? "No approval stands." : "No request is waiting.");
    json_array_foreach (requests, i, request)
        print_request(request);
    return CLI_EXIT_OK;
}

/* Seconds, or -1. */
static int parse_duration(const char *text)
{
    static const struct {
        const char *suffix;
        long seconds;
    } units[] = {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 60 * 60}, {"d", 24 * 60 * 60}};
    char *suffix;
    long number = strtol(text, &suffix, 10);

    for (size_t i = 0; i < COUNT(units); i++)
        if (streq(suffix, units[i].suffix) && number > 0 &&
            number <= DURATION_MAX / units[i].seconds)
            return (int)(number * units[i].seconds);
    return -1;
}

/* An id starts with the uid of the account whose broker has the request. */
static int decide(const struct cli_call *call, enum wire_type type, const char *done)
{
    struct wire_message request = WIRE_MESSAGE(type);
    int seconds = call->duration ? parse_duration(call->duration) : 0;
    json_auto_t *report = NULL;

    if (seconds < 0)
        return cli_misuse(call, "a duration is a number with s, m, h or d, up to 365d");
    request.header.account = (uint32_t)strtoul(call->operands[0], NULL, 10);
    wire_add(&request, WIRE_ARGUMENT, call->operands[0]);
    wire_add_number(&request, WIRE_NUMBER, seconds);
    report = may_be_approver() ? cli_ask_as_approver(&request, false) : cli_ask(&request);
    if (!report)
        return CLI_EXIT_FINDING;
    if (call->json)
        return cli_print_json(json_incref(report));
    printf("%s for %s: %s\n", done, cli_text(report, "account"), cli_text(report, "subject"));
    return CLI_EXIT_OK;
}

int cli_approve(const struct cli_call *call)
{
    return decide(call, WIRE_APPROVE, "Approved");
}

int cli_deny(const struct cli_call *call)
{
    return decide(call, WIRE_DENY, "Denied");
}

int cli_revoke(const struct cli_call *call)
{
    return decide(call, WIRE_REVOKE, "Revoked");
}

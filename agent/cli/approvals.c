/* paddock approvals, approve and deny. */
#include "agent/cli/ask.h"

#include <time.h>

#define DURATION_MAX (365 * 24 * 60 * 60)

static void print_request(const json_t *request)
{
    const char *directory = cli_text(request, "cwd");

    printf("%s  %s, %s%s%s, %lld s left\n    %s\n", cli_text(request, "id"),
           cli_text(request, "account"), cli_text(request, "kind"), *directory ? " in " : "",
           directory, json_integer_value(json_object_get(request, "expires")) - time(NULL),
           cli_text(request, "subject"));
}

int cli_approvals(const struct cli_call *call)
{
    json_auto_t *requests = cli_ask_all(WIRE_APPROVALS);
    const json_t *request;
    size_t i;

    if (!requests)
        return CLI_EXIT_FINDING;
    if (call->json)
        return cli_print_json(json_incref(requests));
    if (json_array_size(requests) == 0)
        puts("No request is waiting.");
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
    report = cli_ask(&request);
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

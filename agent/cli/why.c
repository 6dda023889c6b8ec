/* paddock why. */
#include "agent/cli/inquiry.h"
#include "agent/cli/url.h"
#include "agent/lib/text.h"
#include "managed/domain.h"

#include <time.h>

static void print_rule(const json_t *verdict)
{
    if (!*cli_text(verdict, "key"))
        return;
    printf("  %s: %s", *cli_text(verdict, "rule") ? "rule" : "setting", cli_text(verdict, "key"));
    if (*cli_text(verdict, "rule")) {
        putchar(' ');
        cli_print_text(cli_text(verdict, "rule"));
    }
    cli_print_source(verdict);
    putchar('\n');
}

static void print_denial(const json_t *denial)
{
    time_t when = (time_t)json_integer_value(json_object_get(denial, "time"));
    json_int_t port = json_integer_value(json_object_get(denial, "port"));
    json_int_t count = json_integer_value(json_object_get(denial, "count"));
    const char *request = cli_text(denial, "request");
    char stamp[32];

    strftime(stamp, sizeof(stamp), "%F %T", localtime(&when));
    printf("%s %s", stamp, *request ? request : cli_text(denial, "host"));
    if (port > 0 && !*request)
        printf(":%lld", port);
    if (count > 1)
        printf(", %lld times", count);
    printf(": %s\n", cli_text(denial, "reason"));
    print_rule(denial);
}

static int list_denials(const struct cli_call *call)
{
    json_auto_t *denials = NULL;
    int status = cli_inquire(call, (const char *[]){NULL}, &denials);
    const json_t *denial;
    size_t i;

    if (status != CLI_EXIT_OK)
        return status;
    if (call->json)
        return cli_print_json(json_incref(denials));
    if (json_array_size(denials) == 0)
        puts("No connection was denied lately.");
    json_array_foreach (denials, i, denial)
        print_denial(denial);
    return CLI_EXIT_OK;
}

static void print_verdict(const json_t *verdict, bool allowed)
{
    printf("%s: %s %s: ", allowed ? "allowed" : "denied", cli_text(verdict, "action"),
           cli_text(verdict, "target"));
    cli_print_text(cli_text(verdict, "reason"));
    putchar('\n');
    print_rule(verdict);
    if (*cli_text(verdict, "contact"))
        printf("  contact: %s\n", cli_text(verdict, "contact"));
}

static int explain(const struct cli_call *call, const char *action, const char *target)
{
    json_auto_t *verdict = NULL;
    int status = cli_inquire(call, (const char *[]){action, target, NULL}, &verdict);
    bool allowed = json_is_true(json_object_get(verdict, "allowed"));

    if (status == CLI_EXIT_OK && call->json)
        status = cli_print_json(json_incref(verdict));
    else if (status == CLI_EXIT_OK)
        print_verdict(verdict, allowed);
    return allowed || status != CLI_EXIT_OK ? status : CLI_EXIT_FINDING;
}

static int explain_request(const struct cli_call *call, bool is_push)
{
    const char *first = call->operands[1], *second = call->operands[2];
    CLEANUP(freep) char *url = url_normalize(is_push ? first : second), *target = NULL;

    if (!url)
        return cli_misuse(call, "write the URL like https://example.com/path");
    if (!*first || strchr(first, ' ') || (is_push && !starts_with(second, "refs/")))
        return cli_misuse(call, is_push ? "write the ref in full, like refs/heads/main"
                                        : "write a method like GET");
    target = text_format("%s %s", first, second);
    return explain(call, call->operands[0], target);
}

int cli_why(const struct cli_call *call)
{
    const char *action = call->n_operands == 2 && !call->last ? call->operands[0] : "";
    CLEANUP(freep) char *path = NULL;
    struct domain_host host;
    uint16_t port;

    if (call->last && call->n_operands == 0)
        return list_denials(call);
    if (call->n_operands == 3 && !call->last &&
        (streq(call->operands[0], "request") || streq(call->operands[0], "push")))
        return explain_request(call, streq(call->operands[0], "push"));
    if (streq(action, "connect") && domain_authority_parse(call->operands[1], &host, &port) == 0)
        return explain(call, action, call->operands[1]);
    if ((!streq(action, "read") && !streq(action, "write")) || !*call->operands[1])
        return cli_misuse(call, "ask about read PATH, write PATH, connect HOST:PORT, request "
                                "METHOD URL or push URL REF, or give --last");
    path = cli_absolute_path(call, call->operands[1]);
    if (!path)
        return cli_fail("cannot find the working directory: %s", strerror(errno));
    return explain(call, action, path);
}

/* paddock why. */
#include "agent/cli/inquiry.h"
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
    char stamp[32];

    strftime(stamp, sizeof(stamp), "%F %T", localtime(&when));
    printf("%s %s", stamp, cli_text(denial, "host"));
    if (port > 0)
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

int cli_why(const struct cli_call *call)
{
    const char *action = call->n_operands == 2 && !call->last ? call->operands[0] : "";
    CLEANUP(freep) char *path = NULL;
    struct domain_host host;
    uint16_t port;

    if (call->last && call->n_operands == 0)
        return list_denials(call);
    if (streq(action, "connect") && domain_authority_parse(call->operands[1], &host, &port) == 0)
        return explain(call, action, call->operands[1]);
    if ((!streq(action, "read") && !streq(action, "write")) || !*call->operands[1])
        return cli_misuse(call,
                          "ask about read PATH, write PATH or connect HOST:PORT, or give --last");
    path = cli_absolute_path(call, call->operands[1]);
    if (!path)
        return cli_fail("cannot find the working directory: %s", strerror(errno));
    return explain(call, action, path);
}

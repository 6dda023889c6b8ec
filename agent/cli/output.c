#include "agent/cli/cli.h"

#include "agent/lib/account.h"
#include "agent/lib/text.h"

static __attribute__((format(printf, 1, 0))) void complain(const char *format, va_list arguments)
{
    fputs("paddock: ", stderr);
    vfprintf(stderr, format, arguments);
}

int cli_fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    return CLI_EXIT_FINDING;
}

int cli_fail_escaped(const char *format, ...)
{
    CLEANUP(freep) char *text = NULL, *safe = NULL;
    va_list arguments;

    va_start(arguments, format);
    text = text_format_list(format, arguments);
    va_end(arguments);
    safe = text_escape(text);
    return cli_fail("%s", safe);
}

int cli_misuse(const struct cli_call *call, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    if (call->command)
        fprintf(stderr, "; see \"paddock %s --help\"\n", call->command);
    else
        fputs("; see \"paddock --help\"\n", stderr);
    return CLI_EXIT_USAGE;
}

int cli_print_json(json_t *report)
{
    CLEANUP(freep) char *text = json_dumps(report, JSON_INDENT(2) | JSON_ENCODE_ANY);

    json_decref(report);
    if (!text)
        return cli_fail("cannot write the report as JSON");
    puts(text);
    return CLI_EXIT_OK;
}

char *cli_person(void)
{
    return account_person(getpid());
}

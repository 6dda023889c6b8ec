#include "agent/cli/cli.h"

#include <stdarg.h>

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

#include "agent/cli/doctor/doctor.h"
#include "agent/lib/text.h"

static __attribute__((format(printf, 5, 0))) void add(json_t *report, const char *status,
                                                      const char *check, const char *fix,
                                                      const char *format, va_list arguments)
{
    CLEANUP(freep) char *detail = text_format_list(format, arguments);
    CLEANUP(freep) char *safe_detail = text_escape(detail);
    CLEANUP(freep) char *safe_fix = fix ? text_escape_lines(fix) : NULL;

    json_array_append_new(report,
                          json_pack("{ss ss ss ss?}", "check", check, "status", fix ? status : "ok",
                                    "detail", safe_detail, "fix", safe_fix));
}

void doctor_problem(json_t *report, const char *check, const char *fix, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add(report, "problem", check, fix, format, arguments);
    va_end(arguments);
}

void doctor_warning(json_t *report, const char *check, const char *fix, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add(report, "warning", check, fix, format, arguments);
    va_end(arguments);
}

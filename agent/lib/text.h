/* Users' text, made safe to show. */
#pragma once

#include "agent/lib/cleanup.h"

#include <stdarg.h>

/*
 * A copy that is valid UTF-8 with no control character: newline and tab become \n and \t, other
 * ASCII controls \u00NN as in JSON, and any other such byte \xNN. The caller frees it.
 */
char *text_escape(const char *text);

/* The same, but newlines and tabs stay. */
char *text_escape_lines(const char *text);

/* Whether it has only the characters of a host's name or address, and so is no pattern. */
bool text_is_host(const char *text);

/* Sets *error, which the caller frees, and gives back `result`: return text_fail(error, r, ...). */
int text_fail(char **error, int result, const char *format, ...) PRINTF_LIKE(3);

/* A new formatted string. */
char *text_format(const char *format, ...) PRINTF_LIKE(1);
char *text_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Users' text, made safe to show. */
#pragma once

#include "agent/lib/cleanup.h"

#include <stdarg.h>
#include <stdint.h>

/*
 * A copy that is valid UTF-8 with no control character: newline and tab become \n and \t, other
 * ASCII controls \u00NN as in JSON, and any other such byte \xNN. The caller frees it.
 */
char *text_escape(const char *text);

/* The same, but newlines and tabs stay. */
char *text_escape_lines(const char *text);

/* Whether it has only the characters of a host's name or address, and so is no pattern. */
bool text_is_host(const char *text);

/* Sets *error, which the caller frees, and gives back `result`, a negative errno that %m names. */
int text_fail(char **error, int result, const char *format, ...) PRINTF_LIKE(3);

/* A number in decimal, which lasts to the end of the block. */
#define TEXT_OF(number) text_number((char[24]){0}, number)
const char *text_number(char text[static 24], intmax_t number);

/* A new formatted string. */
char *text_format(const char *format, ...) PRINTF_LIKE(1);
char *text_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Users' text, made safe to show. */
#pragma once

#include "agent/base/cleanup.h"

/*
 * A copy that is valid UTF-8 with no control character: newline and tab become \n and \t, other
 * ASCII controls \u00NN as in JSON, and any other such byte \xNN. The caller frees it.
 */
char *text_escape(const char *text);

/* The same, but newlines and tabs stay. */
char *text_escape_lines(const char *text);

/* Sets *error, which the caller frees, and gives back `result`: return text_fail(error, r, ...). */
int text_fail(char **error, int result, const char *format, ...) PRINTF_LIKE(3);

/* A new formatted string, or NULL. */
char *text_format(const char *format, ...) PRINTF_LIKE(1);

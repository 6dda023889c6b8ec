/* Gets the report of `show` or `why`: from the daemon for an account, from the files for others. */
#pragma once

#include "agent/cli/ask.h"

/*
 * The question is NULL for `show`, as in reports_why() for `why`, and empty for `why --last`.
 * Gives an exit status, and has printed the cause of any but CLI_EXIT_OK.
 */
int cli_inquire(const struct cli_call *call, const char *const *question, json_t **report);

/* Against --cwd or the working directory, with no link resolved. The caller frees it. */
char *cli_absolute_path(const struct cli_call *call, const char *path);

/* Prints " (SOURCE:LINE)" for an object that has them. */
void cli_print_source(const json_t *object);

/* Prints users' text, escaped. */
void cli_print_text(const char *text);

/*
 * Finds the secrets in a command by their form alone; forms.c has the table. Pure. It reads shell
 * syntax, so no program with privilege links it.
 *
 * What is found is literal text in a value. It is never a word that a shell takes as a command, a
 * program's name, an operator or an expansion.
 */
#pragma once

#include "agent/lib/list.h"

/*
 * Adds a mask for each word, as invocation_redact() takes it. `program` is the file that gets the
 * words; it counts in place of the first word if it is one that runs its operands, such as a shell.
 */
void redact_find(const char *program, const char *const *argv, struct list *masks);

/* A copy of shell text with each secret replaced. The caller frees it. */
char *redact_script(const char *script);

/* Command patterns, and the shapes of shell text that they apply to. Pure. */
#pragma once

#include "agent/lib/wildcard.h"
#include <stdbool.h>

/*
 * Whether the text or any command in it matches, as in "cd x && FOO=1 git push". This is a guard
 * rail: it expands nothing and looks into no script.
 */
bool command_matches_part(const char *pattern, const char *text);

/*
 * Turns one simple command into an argv that ends with NULL, in one block that the caller frees.
 * Gives -EINVAL if a shell would do more than remove quotes: an operator, substitution,
 * redirection, assignment, glob, "~", comment or reserved word.
 */
int command_split(const char *text, char ***argv);

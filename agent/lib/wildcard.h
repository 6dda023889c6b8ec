/* Patterns for commands, in which only "*" is special. Pure. */
#pragma once

#include <stdbool.h>

/*
 * Whether the whole text matches. "*" stands for any run of characters, and a final " *" or ":*"
 * for any arguments or none: "git *" matches "git" and "git log" but not "gitk".
 */
bool command_matches(const char *pattern, const char *text);

/* Whether an excludedCommands pattern lets this argv run outside. `unshare` never does. */
bool command_is_excluded(const char *pattern, char *const *argv);

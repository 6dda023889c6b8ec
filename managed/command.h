/* Command patterns, and the shapes of shell text that they apply to. Pure. */
#pragma once

#include "agent/lib/wildcard.h"
#include <stdbool.h>

/* One simple command of a script. */
struct command_part {
    const char *words;  /* with no quotes or arrows, and a space between each two */
    const char *output; /* within them, the word after the last ">"; or NULL */
    const char *script; /* that it is part of */
    unsigned depth;     /* 0, or how many times eval or a shell's -c has handed that script on */
};

typedef bool command_fn(const struct command_part *part, void *data);

/* Calls the function for each, until it gives true. Gives whether it did. */
bool command_visit(const char *text, command_fn *found, void *data);

/* Whether a part's words give a script to eval or to a shell's -c. */
bool command_hands_on(const char *words);

/* The first script that the text hands on, as in Claude Code's wrapper, or else all of it. The
 * caller frees it. */
char *command_unwrap(const char *text);

/*
 * Whether the text or any command in it matches, as in "cd x && FOO=1 git push". This is a guard
 * rail: it expands nothing and reads no file.
 */
bool command_matches_part(const char *pattern, const char *text);

/*
 * Turns one simple command into an argv that ends with NULL, in one block that the caller frees.
 * Gives -EINVAL if a shell would do more than remove quotes: an operator, substitution,
 * redirection, assignment, glob, "~", comment or reserved word.
 */
int command_split(const char *text, char ***argv);

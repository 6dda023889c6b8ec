/* Path patterns, from the forms that settings files use to the one that views take. Pure. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* NULL for a valid pattern; otherwise a static text that says what is wrong and what to write. */
const char *pattern_problem(const char *written);

/* Whether it starts at neither "/" nor the home directory. */
bool pattern_is_relative(const char *written);

/* A pattern that matches only this path. The caller frees it. */
char *pattern_quote(const char *path);

/*
 * Appends to an array the absolute, normalised patterns that a valid one stands for: one for each
 * choice in braces. `home` and `root` are patterns themselves.
 */
int pattern_resolve(const char *written, const char *home, const char *root, json_t *patterns);

/*
 * For a deny, as srt reads it: where "**" stands next to other text in a name, it spans folders
 * too. Adds those readings for the resolved patterns from index `first` on.
 */
int pattern_add_spans(json_t *patterns, size_t first);

/* Whether it starts with "!", as an exception does in .gitignore. Here that is part of a name. */
bool pattern_looks_negated(const char *written);

/* For one component. Brackets stand for a set, and also for themselves, as in "[id]". */
bool pattern_matches_name(const char *glob, const char *name);

/* Whether a resolved pattern matches the absolute path itself. */
bool pattern_matches(const char *pattern, const char *path);

/*
 * Whether the path lies in a folder of installed packages, such as node_modules, that the pattern's
 * "**" passes over because the pattern does not name it.
 */
bool pattern_passes_over(const char *pattern, const char *path);

/* Whether a pattern or a path ends in, or goes through, a folder that holds a toolchain. */
bool pattern_names_toolchain(const char *pattern);

/* Whether it matches a folder above the path. */
bool pattern_matches_above(const char *pattern, const char *path);

/* The path of a request as the rules see it, and the globs that match it. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define REQUEST_PATH_MAX 8192

enum glob_reach {
    GLOB_EXACT,     /* the path itself */
    GLOB_BELOW,     /* and what is under it */
    GLOB_RESTRICTS, /* and all that some server would route there; a star also crosses slashes */
};

/*
 * Gives a target's path, which the caller frees: decoded, in lower case, with no query and no
 * doubled slash. If two servers could read it differently, gives NULL and a static *problem.
 */
char *request_path_read(const char *target, const char **problem);

/* The glob for a path as a rule has it, in the form of those paths. The caller frees it. */
char *request_glob_read(const char *written, bool restricts, enum glob_reach *reach);

/* How much of a glob comes before its first wildcard. */
size_t request_glob_literal(const char *glob);

/* A text of more than REQUEST_PATH_MAX bytes matches nothing. */
bool request_glob_matches(const char *glob, enum glob_reach reach, const char *text);

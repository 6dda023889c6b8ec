/* Runs one of the system's programs, with none of the caller's variables, and takes its output. */
#pragma once

#include "agent/cli/task/changes.h"

/*
 * `input` may be NULL. `third` and `fourth` become descriptors 3 and 4, or are -1. The output has
 * what it writes to standard error too. Gives its status, or a negative errno.
 */
int tool_run(const char *const *argv, const char *input, int third, int fourth,
             struct content *output);

/* A file in memory that holds these bytes. */
int tool_file(const char *bytes, size_t size);

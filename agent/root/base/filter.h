/* The seccomp filter of every process in a sandbox. Its rules are in filter_rules.c. */
#pragma once

enum filter_flags {
    FILTER_ALLOW_NESTING = 1 << 0, /* user namespaces, and the calls that make use of one */
    FILTER_BLOCK_UNIX = 1 << 1,
    FILTER_HOLD_EXEC = 1 << 2,  /* for the recorder; the filter must be loaded with a listener */
    FILTER_HOLD_FILES = 1 << 3, /* with that, the calls of agent/lib/file_calls.h too */
    FILTER_VARIANTS = 1 << 4,
};

/* A sealed file that holds the compiled program, which the caller closes, or a negative errno. */
int filter_compile(unsigned flags);

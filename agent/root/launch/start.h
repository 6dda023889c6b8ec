/* The monitor's child, from its fork to its exec. */
#pragma once

#include "agent/root/launch/caller_context.h"

/* The command's descriptors: each source becomes its target number. */
struct start_fds {
    int sources[WIRE_FDS_MAX + 3];
    int targets[WIRE_FDS_MAX + 3];
    size_t count;
    int terminal; /* the controlling one, or -1 */
};

/* Tells the shell and the broker why the command does not run, and exits. */
_Noreturn void start_fail(const struct launch *launch, const char *what, int error);

_Noreturn void start_command(const struct order *order, const struct caller_context *caller_context,
                             struct start_fds *fds);

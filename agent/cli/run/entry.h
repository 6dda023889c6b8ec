/* Starts the command of a run inside its sandbox. */
#pragma once

#include "agent/cli/run/request.h"
#include "agent/lib/message.h"

#include <signal.h>

/* Everything here stays the caller's. */
struct entry {
    const struct run *run;
    int user_namespace; /* that owns the sandbox */
    const struct wire_message *join;
    const char **environment;
    sigset_t signal_mask;
    bool on_terminal; /* it then stays in the caller's process group, for job control */
};

/* The id of the command, a child of the caller's, or a negative errno. */
pid_t entry_start(const struct entry *entry);

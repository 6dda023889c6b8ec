/* Stands in for a command that a monitor runs: carries its signals, terminal and status. */
#pragma once

#include "shell/job.h"
#include "shell/terminal.h"
#include "shell/witness.h"

struct relay {
    int daemon; /* the connection to the monitor */
    int signals;
    int last_signal;
    bool stopping;               /* a SIGTSTP was passed on */
    const struct job_bell *bell; /* or NULL */
    struct terminal terminal;
    struct witness witness;
};

/* Takes copies of the terminal's descriptors, and starts to catch signals. */
void relay_init(struct relay *relay, int daemon);

_Noreturn void relay_run(struct relay *relay);

/* The parent of a command, and its session's leader: passes signals down, and the status up. */
#pragma once

#include "agent/lib/message.h"

/* No message of a running command is longer. */
#define SUPERVISE_MESSAGE_MAX 1024

struct monitor {
    int client; /* -1 once the shell is gone */
    int signals;
    int terminal;
    pid_t command; /* and its process group */
    int relayed;   /* the last signal that went to the command alone */
    struct wire_message incoming;
};

/* Blocks every signal, and gives the descriptor for `signals`, or -1. */
int supervise_catch_signals(void);

/* Closes all descriptors from 3 on but the monitor's. Exits as the command does. */
_Noreturn void supervise(struct monitor *monitor);

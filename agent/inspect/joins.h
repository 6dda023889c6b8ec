/* The connections of agent/lib/recorder_protocol.h, and the seccomp listeners that they bring. */
#pragma once

#include "agent/inspect/notify.h"

#include <stddef.h>

/* Serves RECORDER_SOCKET_FD, with at most so many connections and listeners at a time. */
int joins_start(size_t most);

void joins_take(const struct notify_item *item);

/* Forgets those whose processes had all ended when their last changes of files were recorded. */
void joins_tidy(void);

/* Whether anything is left but connections for questions. */
bool joins_remain(void);

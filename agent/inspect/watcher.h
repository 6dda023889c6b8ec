/* The watcher's work, one round at a time. It may block on the name service or the journal. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Once, since it asks a directory for all of its accounts. */
void watcher_meet_accounts(void);

void watcher_heartbeat(void);

/*
 * Records or kills the strays that the previous round also saw, so that a process on its way into
 * a sandbox is left alone. *seen starts as NULL and is the caller's. Says whether there are new
 * ones.
 */
bool watcher_scan(json_t **seen);

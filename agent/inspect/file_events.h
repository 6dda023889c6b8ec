/* Reads what fanotify says of the marked file systems, and routes each account's changes to it. */
#pragma once

#include <stdbool.h>

/*
 * Reads once, and gives true if there may be more. `meanwhile` runs between the reading and the
 * routing, so that an account which root has added before a change gets that change.
 */
bool events_read(void (*meanwhile)(void));

/* Reads all that has happened until now. */
void events_drain(void (*meanwhile)(void));

/* Whether the last many events have brought no new process, so that the next may wait a little. */
bool events_are_monotonous(void);

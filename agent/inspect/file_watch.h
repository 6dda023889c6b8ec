/* Reads what fanotify says of the file systems with the writable roots, and reports the account's
 * changes there. */
#pragma once

#include "agent/lib/message.h"

#include <poll.h>

/* Takes a RECORDER_WATCH over. Reports go to `recorder`. */
void file_watch_set(struct wire_message *watch, int recorder);

/* What to poll for, and for at most how many milliseconds. */
struct pollfd file_watch_input(int *timeout);
/* To be called after each such poll. */
void file_watch_run(bool is_readable);

/* Reports all that has happened until now. */
void file_watch_flush(void);

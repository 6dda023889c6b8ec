/* The note after a failed command, about the connections that it was denied. */
#pragma once

#include "managed/settings.h"

/*
 * One line about the denials after the first `since`, latest first, or NULL if ignoreViolations
 * quiets them all. It is not yet safe for a terminal. The caller frees it. `has_daemon` says that
 * `why --last` can tell more.
 */
char *denials_note(uint64_t since, const struct settings *settings, const char *command,
                   bool has_daemon);

/* Whether ignoreViolations keeps this host or path out of the command's note. */
bool denials_is_ignored(const struct settings *settings, const char *command, const char *what);

/*
 * What sshd, login, cron and atd still need once they have joined: their records, their spool, the
 * directory's look-ups and a mail program. It is part of every view, and only a managed rule hides
 * it.
 */
#pragma once

#include "agent/session/files/layout_state.h"

/* Before the rules are applied: flags those files, and the folders above them, as `for_services`.
 */
void services_claim(struct layout *layout);

/* After the rules. */
void services_open(struct layout *layout);

/* Whether a socket of the host's, with no symbolic link in its path, answers account look-ups. */
bool services_is_directory_socket(const char *path);

/*
 * The service's process during a session. It is in the sandbox from the stack's last line on,
 * leaves it while the stack closes, and is back inside when the service goes on.
 */
#pragma once

#include "agent/lib/message.h"

#include <security/pam_modules.h>

struct session;

/* The transaction's session, which it owns, or NULL. */
struct session *session_find(pam_handle_t *pamh);

/*
 * Carries out a WIRE_JOIN, or a WIRE_DONE where the policy asks for no sandbox. Takes the
 * connection; the daemon ends the session when the last copy of that closes. A failure may
 * set *step to a static text that says what could not be done.
 */
int session_open(pam_handle_t *pamh, const struct wire_message *answer, int *connection,
                 const char **step);

bool session_is_confined(const struct session *session);

/* Both end the process if they fail. The seccomp filter and no_new_privs stay. */
void session_leave(pam_handle_t *pamh, struct session *session);
void session_reenter(pam_handle_t *pamh, struct session *session);

void session_close(struct session *session);

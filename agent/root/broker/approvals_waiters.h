/* A connection whose request waits on the approval queue. */
#pragma once

#include "agent/root/broker/admission.h"
#include "agent/root/broker/approvals.h"

/*
 * For a command or a session: 0 if it is approved, and -EINPROGRESS if it now waits, after which
 * its request is dispatched again. Any other result has its reason in the admission.
 */
int approvals_require(struct admission *admission, enum approval_kind kind, const char *subject);

/* A task's broker asks so. The connection lasts as long as the question. */
void approvals_take_question(struct connection *connection);

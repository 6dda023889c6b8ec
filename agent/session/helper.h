/* The start and the main loop of a program that the broker has started; see
 * agent/lib/plan_protocol.h. */
#pragma once

#include "agent/lib/identity.h"
#include "agent/lib/message.h"

/* The account that the arguments name. Its name is NULL if there is none. Exits if they are wrong.
 */
struct settings_account helper_account(int argc, char **argv);

/* Loads that filter. From here on the broker answers what link_ask() asks during a job. */
void helper_confine(int (*install_filter)(void));

/* The caller of a job gets its result, and *error with a failure. */
typedef int helper_job_fn(void *data, struct wire_message *job, struct wire_message *result,
                          char **error);

/* Does jobs until the broker has gone. */
_Noreturn void helper_loop(helper_job_fn *run, void (*between_jobs)(void *data), void *data);

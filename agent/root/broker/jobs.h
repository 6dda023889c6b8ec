/* The session process's jobs, one at a time; see agent/lib/plan_protocol.h. */
#pragma once

#include "agent/root/broker/broker.h"

/* Starts it ahead of its first job, so that it loads while the policy is read. */
void jobs_prepare(struct broker *broker);
/* The same with a monitor, for while a sandbox is built. A failure shows again later. */
void jobs_prepare_command(void *broker);

/*
 * Takes the job, while the broker is not occupied. Its end comes in a later turn, to the asker or
 * else to the upkeep.
 */
void jobs_give(struct broker *broker, struct wire_message *job, struct connection *asker);

/* In that turn, moves the answer out and gives its result. Otherwise it gives -EINPROGRESS. */
int jobs_take(struct broker *broker, const struct connection *asker, struct wire_message *answer,
              char **error);

/* Ends the process. Whoever had a job with it gives that anew. */
void jobs_stop(struct broker *broker);

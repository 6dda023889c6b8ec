/*
 * The broker's side of its three helpers; see agent/lib/plan_protocol.h. What paddock-policy and
 * paddock-resolve say is the ceiling. Nothing that paddock-planner says is trusted.
 */
#pragma once

#include "agent/lib/identity.h"
#include "agent/lib/message.h"
#include "agent/lib/plan_protocol.h"

struct broker;

/* All zeroes while it is not running. */
struct helper {
    pid_t pid;
    int channel;
    unsigned policy_known, sandbox_known, host_known; /* the versions that it has been told of */
    bool has_marks;
};

/* helper_process.c. These two need no broker. Without an account, the policy is only checked. */
int helper_start(struct helper *helper, const char *name, const struct settings_account *account,
                 char **error);
void helper_stop(struct helper *helper);
/* Both give up at the deadline, a time of CLOCK_MONOTONIC. */
int helper_send(const struct helper *helper, struct wire_message *message, uint64_t deadline);
int helper_receive(const struct helper *helper, struct wire_message *message, uint64_t deadline);
/* Runs paddock-policy for its two messages. Gives -EINVAL for a policy that is at fault. */
int helper_read_policy(const struct settings_account *account, struct wire_message *terms,
                       struct wire_message *lists, char **error);

/*
 * helper.c. Gives a job to the broker's planner or resolver, which is started if need be, and
 * serves its requests until the job has ended. The caller clears *result, also after a failure.
 */
int helper_run(struct broker *broker, struct helper *helper, const struct wire_message *job,
               struct wire_message *result, char **error);

/* helper_requests.c: the table that decides on each of those requests. */
int helper_serve(struct broker *broker, struct helper *helper, const struct wire_message *request,
                 struct wire_message *answer, char **error);

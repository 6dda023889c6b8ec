/* What the broker knows of the managed policy: the ceiling on all that the planner asks for. */
#pragma once

#include "agent/root/mounts/ceiling.h"

struct broker;

/* All zeroes at first. While the files are at fault, the last valid policy stays. */
struct managed {
    struct wire_message terms, lists; /* from paddock-policy */
    char *fault;
    unsigned version; /* changes with any of those */
    unsigned flags;   /* a set of ceiling_flag */

    struct file_ceiling files;
    struct wire_message table; /* from paddock-resolve; holds the paths of files.table */
    struct list hints;
    bool resolved; /* since this job began */
    uint64_t resolved_at;
};

/* Reads the policy again if a file may have changed. Gives the fault, if there is one. */
int policy_refresh(struct broker *broker, char **error);
/* The account is another, or the broker is done. Also ends the helpers. */
void policy_forget(struct broker *broker);

/* helper_run() for the planner. The ceiling on files is brought up to date when it is next needed.
 */
int policy_plan(struct broker *broker, const struct wire_message *job, struct wire_message *result,
                char **error);

/*
 * Carries out operations in a view. Paths are opened without following links, and everything is
 * mounted by descriptor. The caller has asked the ceiling.
 */
#pragma once

#include "agent/lib/operation.h"
#include "agent/root/mounts/job.h"

/* Both give a set of view_gap, or a negative errno. A screen looks at the operations after it. */
int job_apply(const struct job *job, const struct operations *operations, char **error);
int job_carry_out(const struct job *job, const struct file_operation *operation, size_t n_after);

/* For a view that allows nesting. Without it, a nested sandbox fails to mount its /proc. */
void job_keep_whole_proc(const struct job *job);

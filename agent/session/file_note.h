/*
 * The note on a refused file that follows a failed command. The kernel tells nobody of such a
 * refusal, so this goes by the paths that the command's own text names.
 */
#pragma once

#include "agent/session/planner.h"

/* For a JOB_NOTE. The caller frees it. NULL if there is nothing to say. */
char *file_note(struct planner *planner, struct settings *settings, const struct wire_message *job);

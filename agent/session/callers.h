/* A command whose shell is inside the sandbox, as the inspector has to know it. */
#pragma once

#include "agent/session/planner.h"

/* Tells the inspector of a job's FIELD_CALLER, and gives the verdict that one's FIELD_SESSION. */
void callers_note(struct sandbox_plan *sandbox, const struct wire_message *job,
                  struct wire_message *verdict);

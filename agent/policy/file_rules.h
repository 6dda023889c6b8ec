/* The ceiling on files, as flat rules; see agent/root/mounts/ceiling_table.h. Looks at no file. */
#pragma once

#include "agent/lib/message.h"
#include "agent/session/files/plan.h"

/* Adds a POLICY_FILE_RULE for each root and each literal deny of a plan_new_ceiling(). */
void file_rules_add(const struct plan *plan, struct wire_message *lists);

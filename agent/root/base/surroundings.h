/* What the programs in every sandbox are told about it, whatever the settings say. */
#pragma once

#include "agent/lib/message.h"

/* `folder` is the base's SANDBOX_FILES_DIR. */
int surroundings_write_files(int folder);
/* As VARIABLE fields. */
void surroundings_add_variables(struct wire_message *rules, uid_t uid, const char *const *caller);

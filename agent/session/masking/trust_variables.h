/* The variables that make programs trust the CA. */
#pragma once

#include "agent/lib/message.h"

/* Adds VARIABLE fields. `java_options` is the command's JAVA_TOOL_OPTIONS, or NULL. */
void trust_add_variables(const char *java_options, struct wire_message *rules);

/* The variables that the policy gives to what runs inside. */
#pragma once

#include "agent/lib/message.h"
#include "managed/settings.h"

/* Adds a VARIABLE for each of `environment` that is no credential, and one for the ssh agent. */
void assignments_add(const struct settings *settings, const struct settings_account *account,
                     struct wire_message *rules);

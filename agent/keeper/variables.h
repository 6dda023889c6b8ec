/* The environment rules, as UNSET and VARIABLE fields of an answer. */
#pragma once

#include "agent/base/account.h"
#include "agent/wire/message.h"

/* For whatever the policy lets run: confined, or unconfined because there is no sandbox. */
void variables_add_rules(struct wire_message *rules, const struct account *account,
                         const struct settings *settings, bool confined);

/* The whole environment of an excluded command. `caller` gives only the terminal's type. */
void variables_add_fresh(struct wire_message *rules, const struct account *account,
                         const char *const *caller);

void variables_set(struct wire_message *rules, const char *name, const char *value);

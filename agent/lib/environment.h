/* Applies the environment rules of an answer: its UNSET names and its VARIABLE assignments. Pure.
 */
#pragma once

#include "agent/lib/message.h"

/* The value if the entry, NAME=VALUE, is for this name; otherwise NULL. */
const char *environment_value(const char *entry, const char *name);

/* The first value for this name, or NULL. */
const char *environment_get(const char *const *environment, const char *name);

/* Adds an assignment to the rules. */
void environment_set(struct wire_message *rules, const char *name, const char *value);

/* Whether the rules take the entry out, to drop it or to replace it. */
bool environment_removes(const struct wire_message *rules, const char *entry);

/* A new array that the caller frees; its texts stay the environment's and the rules'. */
const char **environment_apply(const struct wire_message *rules, const char *const *environment);

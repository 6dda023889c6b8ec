/* From effective settings to the document that common/rules.h describes. Needs no privilege. */
#pragma once

#include "managed/settings.h"

/* A new object with the union of the lists and the first settings' single values, or NULL. */
json_t *describe_rules(struct settings *const *list, size_t count);

/* Sets a member to text that is safe to print. A NULL text sets nothing. */
void describe_set_text(json_t *object, const char *name, const char *text);

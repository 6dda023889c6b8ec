/* From effective settings to the document that network_rules.h describes. Needs no privilege. */
#pragma once

#include "managed/network_rules.h"
#include "managed/settings.h"

/* A new object with the union of the lists and the first settings' single values, or NULL. */
json_t *describe_rules(struct settings *const *list, size_t count);

/* The same for settings from the managed policy alone, as the ceiling on all others. */
json_t *describe_ceiling(struct settings *settings);

/* A new object {allowed, reason, key}, with rule, source and line where a rule decided. */
json_t *describe_decision(struct rules_decision decision);

/* Sets a member to text that is safe to print. A NULL text sets nothing. */
void describe_set_text(json_t *object, const char *name, const char *text);

/*
 * Explains HOST:PORT, or HOST for any port, without resolving it: as describe_decision() does.
 * Gives -EINVAL for a malformed target.
 */
int egress_explain(struct settings *const *list, size_t count, const char *target, json_t **verdict,
                   char **error);

/* The merged rules as JSON, for people and records. Pure. */
#pragma once

#include "managed/merge.h"

/* A new object with each dotted key's value as written: a list as an array without repeats. */
json_t *report_values(const struct merge *merge);

/* A new object as settings_report() describes it. */
json_t *report_new(const struct merge *merge, const json_t *values);

/* A rule's value: a Bash() rule as it was written, any other in the form of the key that it feeds.
 */
json_t *report_shown(const struct rule *rule);

/* The object's member of that name, which `make` makes if there is none. Owned by the object. */
json_t *report_member(json_t *object, const char *name, json_t *(*make)(void));

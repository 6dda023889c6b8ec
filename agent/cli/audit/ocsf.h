/* Records as events of the Open Cybersecurity Schema Framework. docs/export.md has the mapping. */
#pragma once

#include <jansson.h>

/*
 * A new object. A record that no class fits, such as one of a later release, becomes a Base Event.
 * Each of Paddock's fields that has no place in the class goes to `unmapped`.
 */
json_t *ocsf_event(json_t *record);

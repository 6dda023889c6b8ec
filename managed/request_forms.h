/* Reads every spelling of a rule on requests into the one that request_rules.h takes. Pure. */
#pragma once

#include "managed/keys.h"

#include <jansson.h>

/* A new array of the rules that a valid entry stands for. It is empty for any other key. */
json_t *request_forms_read(enum key key, const json_t *entry);

/* For an entry of sandbox.network.git, a new object as push_rules.h takes it. */
json_t *request_forms_read_push(const json_t *entry);

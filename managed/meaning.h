/* What a key asks of an entry beyond its type. Pure; the texts are static. */
#pragma once

#include "managed/keys.h"

#include <jansson.h>

/* Why the entry cannot stand, or NULL. */
const char *meaning_problem(enum key key, const json_t *value);

/* How a field of a record does less than it says, or NULL. */
const char *meaning_remark(const json_t *value);

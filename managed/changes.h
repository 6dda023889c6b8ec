/* What differs between two managed policies. Pure. */
#pragma once

#include "managed/rules.h"

/*
 * A new array of {key, removed, added}, the last two being arrays of values, with no secret in
 * them. A change within a profile has the profile's name too. NULL if memory ran out.
 */
json_t *changes_between(const struct rules *before, const struct rules *after);

/* The same in two steps, between which the object can be stored. It may hold a proxy's password. */
json_t *changes_lay_out(const struct rules *rules);
json_t *changes_since(json_t *old, const struct rules *after);

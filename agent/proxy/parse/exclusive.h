/* Tells a masked credential in a request from any other. Pure. */
#pragma once

#include "agent/proxy/parse/buffer.h"

#include <jansson.h>

/*
 * The name of a header or parameter that carries a credential with none of this array's
 * placeholders, or NULL. It is static.
 */
const char *exclusive_find_other(const json_t *placeholders, const char *target,
                                 const struct buffer *fields);

/* Takes out the cookies that have no placeholder, since any of them may be a login. */
void exclusive_drop_cookies(const json_t *placeholders, struct buffer *fields);

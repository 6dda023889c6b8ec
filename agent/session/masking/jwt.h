/* JSON Web Tokens, as far as a placeholder for one needs them. Pure. */
#pragma once

#include <jansson.h>

#define JWT_PATTERN "eyJ[\\w-]+\\.[\\w-]+\\.[\\w-]+"

/* A new object with the token's claims, or NULL if it is no signed token. */
json_t *jwt_payload(const char *token);

/*
 * A new string as long as the token, that parses as one. It has the token's header and these
 * claims; or, for NULL, nothing of the token's. `random`, of that length too, fills its signature.
 * NULL if that would be too short to tell it from any other text.
 */
json_t *jwt_imitate(const char *token, const json_t *claims, const char *random);

/* The files that masking puts into the sandbox. */
#pragma once

#include <jansson.h>

/* Starts zeroed. Owns its members. */
struct trust {
    json_t *tls;       /* of the rules; what the trust files were written from */
    json_t *stand_ins; /* their paths inside, by name */
};

void trust_done(struct trust *trust);

/* Writes the trust files, unless they are from an equal `tls`. Takes a reference. */
int trust_update(struct trust *trust, json_t *tls);

/* Writes the account's stand-in for a file, and gives its path inside, or NULL. */
const char *trust_write_stand_in(struct trust *trust, const char *original, const char *text);

/* The files that masking puts into the sandbox, and the variables that make programs trust the CA.
 */
#pragma once

#include "agent/lib/message.h"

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

/* Adds VARIABLE fields. `java_options` is the command's JAVA_TOOL_OPTIONS, or NULL. */
void trust_add_variables(const char *java_options, struct wire_message *rules);

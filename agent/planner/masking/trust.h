/* The files that masking puts into the sandbox, and the variables that make programs trust the CA.
 */
#pragma once

#include <jansson.h>
#include <sys/types.h>

/* Starts zeroed, with -1 for the descriptor. Owns its members. */
struct trust {
    int folder_fd;
    char *path; /* of the folder, inside */
    uid_t owner;
    json_t *tls;       /* of the rules; what the trust files were written from */
    json_t *stand_ins; /* their paths inside, by name */
};

void trust_done(struct trust *trust);

/* Writes the trust files, unless they are from an equal `tls`. Takes a reference. */
int trust_update(struct trust *trust, json_t *tls);

/* Appends NAME=VALUE texts. `java_options` is the command's JAVA_TOOL_OPTIONS, or NULL. */
int trust_add_variables(const struct trust *trust, const char *java_options, json_t *changes);

/* Writes the account's stand-in for a file, and gives its path inside, or NULL. */
const char *trust_write_stand_in(struct trust *trust, const char *original, const char *text);

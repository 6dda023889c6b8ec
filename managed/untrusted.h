/*
 * Reads a user's or a project's settings file in a child that runs as the account, unless the
 * caller is confined already. The caller gets only rules of a checked form, and never the file's
 * own text.
 */
#pragma once

#include "agent/lib/identity.h"
#include "managed/digest.h"
#include "managed/rules.h"

/* Zero-initialised, this stands for a file that is not there. */
struct untrusted_file {
    struct rules rules;
    char *fault;              /* the one line that refuses the file, or NULL */
    bool linked;              /* as in struct merge_layer */
    char digest[DIGEST_SIZE]; /* of all of the above */
};

/*
 * Reads FOLDER/NAME; symbolic links in FOLDER do not count as such. A broken file is a result. This
 * fails only if the child gave no answer, which the next attempt may. In the flag scope, the file
 * may also be in the form of srt (sandbox-runtime). With `open_file`, no child is used.
 */
int untrusted_read(const struct settings_account *account, int (*open_file)(const char *path),
                   enum scope scope, const char *folder, const char *name,
                   struct untrusted_file *file, char **error);

/* The same for the flag scope's text, in a caller that is confined. `name` is for messages. */
int untrusted_parse(const struct settings_account *account, const char *name, const char *text,
                    struct untrusted_file *file);

void untrusted_clear(struct untrusted_file *file);

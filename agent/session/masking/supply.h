/* The values that valueFiles supply: reading one, and telling when it has changed. */
#pragma once

#include "agent/session/masking/secrets.h"

/*
 * Reads the file, and brings the source's secrets up to date; an unusable file withdraws them.
 * Gives what secrets_mask() does, or why the file cannot be read. *masked is the text with
 * placeholders, which the caller frees. A change may be put on record.
 */
int supply_read(json_t *secrets, const struct secrets_source *source, const char *file,
                bool on_record, char **masked, bool *changed, char **error);

/* The name of the origin's secrets if it has any and the file may have changed. Costs one stat. */
const char *supply_find_outdated(const json_t *secrets, const char *origin, const char *file);

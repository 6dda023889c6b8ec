/* What `paddock audit` was not allowed to read, since silence about it would look like innocence.
 */
#pragma once

#include "agent/lib/list.h"

/*
 * Adds the journal's files and folders that the caller may not open, which sd-journal passes over
 * without a word. `directory` is NULL for this host's system journal.
 */
void unread_find_journals(const char *directory, struct list *paths);

/* Names them on stderr. */
void unread_tell(const struct list *paths, const char *consequence);

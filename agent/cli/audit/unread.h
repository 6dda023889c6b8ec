/* What `paddock audit` could not read, since silence about it would look like innocence. */
#pragma once

#include "agent/lib/reader/reader.h"

/*
 * Adds the paths that the caller may not open to `unread`, and names on stderr those that are new
 * there. Gives false if there are more than the fallback files, which are root's on every host.
 * `directory` is that of the reader's query.
 */
bool unread_tell(const char *directory, const struct reader *reader, struct list *unread);

/* Waits for this host's queue. If records stay in it, adds it to `unread` and says so on stderr. */
void unread_await_queue(struct list *unread);

/* Says so on stderr, and gives true, if the reader has met lines that are not records. */
bool unread_tell_of_damage(const struct reader *reader);

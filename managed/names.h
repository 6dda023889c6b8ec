/* What a name in a settings file is, when it is not a key of the table. Pure. */
#pragma once

#include "managed/keys.h"

/* Whether keys lie below this dotted name, as below "sandbox.network". */
bool names_is_group(const char *dotted);

/* Whether it is one of the ways to write a comment in JSON. */
bool names_is_comment(const char *name);

/* The number of slips between two names. Letter case, "_" and "-" make no difference. */
size_t names_distance(const char *a, const char *b);
/* Whether that many slips may have made this name of another. */
bool names_are_close(const char *name, size_t distance);

/*
 * The key or group that an unknown name in `group` ("" at the top) was most likely meant to be:
 * its own name if it is in that group, and otherwise its dotted one. The caller frees it. *close
 * says that the two are too much alike for the name to be another tool's.
 */
char *names_nearest(const char *group, const char *name, bool *close);

/* For a child of root's `paddock` that is to read what an account controls. */
#pragma once

#include <stdbool.h>

/* Becomes a user that can read any file, also after exec, and owns none. `more` has capabilities
 * until then. */
bool reader_user_become(unsigned more);

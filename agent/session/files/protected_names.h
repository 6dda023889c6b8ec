/* protect.c's table of names, for callers that have no layout. Pure. */
#pragma once

#include <stdbool.h>

/* Whether the path has a protected name or .git in it, or is above one of the home's. */
bool protect_would_cover(const char *path, const char *home);

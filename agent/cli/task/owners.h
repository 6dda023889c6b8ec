/* Which accounts have tasks. Only root can tell. */
#pragma once

#include "agent/lib/list.h"

/* Adds the names, sorted, of those with a task of this name, or with any if it is "". */
void owners_list(const char *task, struct list *names);

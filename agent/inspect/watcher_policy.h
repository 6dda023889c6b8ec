/* The managed policy, as the watcher gets at it. */
#pragma once

#include "managed/policy.h"

/* policy_load(), with the holder to open what only root may read. */
int watcher_load_policy(struct policy **policy, char **error);

/* From an account's attempts to the fewest entries that would allow them, and to those that get
 * none. */
#pragma once

#include "agent/cli/policy/trial.h"

/*
 * A new object with the arrays allowedDomains, allow, git, allowWrite and declined. An entry has
 * `value`, `count`, `example` and `time`; a declined one has a `reason`, and another may have a
 * `note`.
 */
json_t *wishes_from_attempts(const struct trial *trial, const json_t *attempts);

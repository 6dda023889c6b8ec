/* From the requests that no rule allowed to a few entries that would allow them. */
#pragma once

#include "agent/cli/policy/trial.h"

/*
 * A new object with the arrays `allow` and `git`, whose entries are as wishes.h says. One of
 * `allow` also has `domain`, `path`, `access` or `method`, and perhaps `unless`. What gets no entry
 * goes into the wish list `declined`. Hosts that these entries open leave the wish list `hosts`.
 */
json_t *request_wishes(const struct trial *trial, const json_t *attempts, json_t *hosts,
                       json_t *declined);

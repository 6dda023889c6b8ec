/*
 * The answers of `show` and `why`. The planner gives them to an account that is inside, and the
 * paddock command works them out itself for root. Changes nothing.
 */
#pragma once

#include "managed/cache.h"

/* settings_cache_get(), with no project in the folders that are the sandbox's own, such as /tmp. */
int reports_settings(struct settings_cache *cache, const char *directory, bool scrub,
                     struct settings **settings, char **error);

/* settings_report(), with account, project, skipped and findings added. NULL if memory ran out. */
json_t *reports_show(const struct settings_account *account, struct settings *settings);

/*
 * The question is "read" or "write" and an absolute path, or "connect" and HOST:PORT. The first
 * settings are those of the command; the others add network rules. `root` is as for
 * explain_path(). Gives -EINVAL for a bad question.
 */
int reports_why(const struct settings_account *account, struct settings *const *list, size_t count,
                const char *root, const char *const *question, json_t **verdict, char **error);

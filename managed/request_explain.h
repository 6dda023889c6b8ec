/* `why request` and `why push`. Needs no privilege, and resolves no name. */
#pragma once

#include "managed/settings.h"

/*
 * `target` is "METHOD URL" for the action "request", and "URL REF" for "push". The verdict is as
 * describe_decision() gives it, with `dependsOnBody` if a GraphQL body could change it.
 */
int request_explain(struct settings *const *list, size_t count, const char *action,
                    const char *target, json_t **verdict, char **error);

/* The files that masking reads and writes, none of which the planner can open itself. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The names are those in agent/lib/plan_protocol.h. */
int store_text(const char *name, const char *text);
int store_bytes(const char *name, const void *bytes, size_t size);
int store_json(const char *name, const json_t *value);
/* A new value, or NULL if there is none. */
json_t *store_load(const char *name);

/* The text of a file that the policy names, which the caller wipes and frees; see
 * agent/lib/supply.h. */
int store_read_supply(const char *path, bool is_secret, char **text, char **error);
/* A new text that changes with such a file. NULL, which equals nothing, if its times cannot tell.
 */
json_t *store_stamp(const char *path);

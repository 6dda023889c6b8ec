/* The fallback files of one folder, *.jsonl and their rotated copies, merged in time order. */
#pragma once

#include "agent/lib/list.h"

#include <jansson.h>
#include <stdint.h>

struct fallback;

/*
 * A folder that does not exist has no records. `offsets`, unless it is NULL, is an object that says
 * how far each file has been read, and is kept up to date. It and the name must outlive the result.
 */
int fallback_open(const char *directory, json_t *offsets, struct fallback **fallback);
void fallback_free(struct fallback *fallback);

/* Takes up new files, and what was added to the others. */
int fallback_refresh(struct fallback *fallback);

/* Sets *record, which the caller drops, if the earliest one left is from before `limit`. */
int fallback_next(struct fallback *fallback, uint64_t limit, json_t **record);

uint64_t fallback_unreadable(const struct fallback *fallback);
const struct list *fallback_unread(const struct fallback *fallback);

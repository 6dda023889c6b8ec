/* The accounts that the file reader serves: their roots, and its end of file_stream.h. */
#pragma once

#include "agent/inspect/file_stream.h"
#include "agent/lib/list.h"
#include "agent/lib/message.h"

#define ROUTES_ANYONE ((uid_t)-1) /* the uid of a process that has ended */

/* Takes a RECORDER_WATCH with a descriptor. It replaces any earlier one of that account. */
void routes_add(struct wire_message *watch);
size_t routes_count(void);

/* Adds every RECORDER_POINT, each once. */
void routes_list_points(struct list *points);

bool routes_have(uid_t uid);
/* The first of these paths that is in a root of that account, or NULL. */
const char *routes_find(uid_t uid, const struct list *paths);
bool routes_have_root_in(const struct list *folders);

/* To each account that may have made the change, under the first path that is in a root of its. */
void routes_send(uid_t uid, struct file_note note, const struct list *paths);
/* A change in a folder that has gone. */
void routes_send_orphan(uid_t uid, struct file_note note);
/* A folder in a root has been muted since that time of the wall clock. */
void routes_send_gap(const struct list *paths, uint64_t since);
void routes_send_overflow(void);

/* Sends what has been gathered. It never waits: a recorder that falls far behind loses changes. */
void routes_flush(void);

/*
 * Whether a recorder has asked to catch up, or to leave. If so, the caller reads the events that
 * wait, and then calls the second function.
 */
bool routes_take_requests(void);
void routes_answer_requests(void);

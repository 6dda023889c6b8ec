/*
 * Where tasks are kept: PADDOCK_TASKS_DIR/UID.ACCOUNT/NAME. That folder's time is when the task
 * last ended. It holds TASK_WORK, or TASK_APPLIED once the work has gone to the real folders.
 *
 * `name` is a task's, and an `entry` is one of those below or empty. *error is one line that the
 * caller frees.
 */
#pragma once

#include "agent/lib/task_protocol.h"
#include "agent/root/broker/broker.h"

#define TASK_APPLIED "applied"
#define TASK_WORK "work"
#define TASK_BEGAN TASK_WORK "/began" /* is made last */
#define TASK_SETTINGS TASK_WORK "/settings"
#define TASK_NOTES TASK_WORK "/notes"
#define TASK_CUT_OFF TASK_NOTES "/" TASK_JOURNAL
#define TASK_FILES TASK_WORK "/files" /* see agent/root/mounts/layer.h */
#define TASK_DISK TASK_WORK "/disk"   /* under limits.disk, the file system that is mounted there */

/* The caller frees it. */
char *task_path(const struct broker *broker, const char *name, const char *entry);
/* `status` may be NULL. */
bool task_has(const struct broker *broker, const char *name, const char *entry,
              struct stat *status);
void task_list(const struct broker *broker, struct list *names);

/* Takes it away at once, and has it deleted. */
int task_drop(const struct broker *broker, const char *name, const char *entry);

/* The rest is for a task's broker. This moves it to the namespace of its base, or to a new one. */
int task_enter(struct broker *broker);
/* Makes TASK_WORK unless it is there. */
int task_make(struct broker *broker, char **error);
/* Opens task->files. */
int task_open_files(struct broker *broker, char **error);

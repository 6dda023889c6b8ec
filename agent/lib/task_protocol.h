/* What the shell, the paddock command and root share about tasks. See agent/root/task/store.h. */
#pragma once

#include "agent/lib/cleanup.h"
#include "agent/lib/paths.h"

#define TASK_NAME_MAX 48 /* so that it fits into the path of a socket */
#define TASK_SETTINGS_MAX (256 << 10)

/* In the environment of a task's broker and of that one's helpers: the task's name. */
#define TASK_VARIABLE "PADDOCKD_TASK"
/* The same for the task's commands. */
#define SANDBOX_TASK_VARIABLE "PADDOCK_TASK"

/* By uid and name. Its TASK_RUN_FOLDER is all that the task has of PADDOCK_RUN_DIR. */
#define TASK_STATE_FORMAT PADDOCK_STATE_DIR "/%u/task-%s"
#define TASK_RUN_FOLDER "/run"

/* In that folder, while the task has processes. The time of the second is that of its --timeout. */
#define TASK_RUNNING "running"
#define TASK_DEADLINE "deadline"

/* The first argument by which `paddock task run` hands a name and an argv to the shell. */
#define WIRE_TASK_OPTION "--paddock-task"

/* In the layer: a link for each writable root, to the folder that has its changes. */
#define LAYER_ROOTS "roots"
/* Such a link is named after the root's path, with "%2F" for a slash and "%25" for this. */
#define LAYER_ESCAPE '%'

/* In the notes, for as long as an apply is under way. */
#define TASK_JOURNAL "journal"

/* The descriptors that answer WIRE_TASK_READ and WIRE_TASK_APPLY. */
enum task_fd {
    TASK_LAYER_FD, /* read-only */
    TASK_BEGAN_FD, /* a file whose time says when the layer was empty */
    TASK_NOTES_FD, /* a folder of the account's, which lasts as long as the layer */
};

static inline bool task_is_name(const char *name)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

    return name && !strchr("-.", *name) && !name[strspn(name, letters)] &&
           strlen(name) <= TASK_NAME_MAX;
}

/* An account's processes, in its sandbox and outside, found without the daemon. Needs root. */
#pragma once

#include "agent/cli/cli.h"
#include "agent/lib/account.h"

struct processes {
    uid_t uid;
    pid_t init;          /* the sandbox's first process, or 0 */
    ino_t pid_namespace; /* of that */
    bool is_task;        /* then those outside any sandbox are not among them */
};

/* `task` is NULL for the account's own sandbox. */
struct processes processes_open(uid_t uid, const char *task);

/* `directory` is the process's folder in /proc, for the length of the visit. */
typedef void processes_visit_fn(int directory, pid_t pid, bool is_inside, void *data);

/* Leaves out root's containers, whose users may have the same uid. */
int processes_visit(const struct processes *processes, processes_visit_fn *visit, void *data);

/* For root only: the account that the call's first operand names. Says what is wrong, and gives
 * NULL. */
struct account *processes_find_account(const struct cli_call *call);

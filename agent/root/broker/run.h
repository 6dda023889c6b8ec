/*
 * A broker is the root process that serves one account: its settings, sandbox, network and
 * records. Whatever the account's files or requests can block is that account's broker. Each of the
 * account's tasks has one too. agent/root/link/brokers.h says how they start and end.
 */
#pragma once

#include <sys/types.h>

/* `name` is a task's, or NULL for the account's own. Gives the exit status. */
int broker_run(uid_t uid, const char *name);

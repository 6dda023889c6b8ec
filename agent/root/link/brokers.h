/*
 * The brokers that this process has started: the daemon's first process has one for each account,
 * and an account's broker has one for each of its tasks. `task` is NULL for an account's.
 *
 * Each has a control socket, on which it gets connections as wire messages of one descriptor. A
 * message with none says that the policy or the approvals have changed. An idle broker sends back
 * the number of connections it has had, as a uint64_t. When the socket closes, the broker hands its
 * sandbox over and ends with its last connection.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <systemd/sd-event.h>

#define BROKER_OPTION "--broker"
#define BROKER_CONTROL_FD 3

/* Comes first. `on_end` is told of each broker that has gone. */
void brokers_init(sd_event *event, void (*on_end)(void *data, bool has_failed), void *data);

/* Does nothing if it runs. */
int brokers_start(uid_t uid, const char *task);
/* Passes a copy of the connection on, starting it if need be. `origin` goes in the header's
 * account, and policy_lend()'s descriptor, unless it is -1, comes second. */
int brokers_pass(uid_t uid, const char *task, int connection, pid_t origin, int loan);

/* Whether that task has one; or for NULL, whether there is any. */
bool brokers_have(const char *task);

void brokers_tell_of_news(void);
void brokers_release(void);

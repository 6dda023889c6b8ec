/*
 * The daemon's first process. It accepts connections and passes each to its account's broker. It
 * reads nothing that an account sends, and looks at no account's files.
 */
#pragma once

#include <sys/types.h>
#include <systemd/sd-event.h>

/* listener.c: listens, on systemd's socket if there is one. *error is a line that the caller frees.
 */
int listener_open(sd_event *event, char **error);
void listener_close(void);

/* brokers.c: passes a copy of the connection on, starting the broker if need be. Never blocks. */
int brokers_pass(sd_event *event, uid_t uid, int connection);

/* Starts a broker for each sandbox that an earlier daemon left. */
void brokers_resume(sd_event *event);

void brokers_tell_of_policy(void);

/* Each ends with its last connection. */
void brokers_release(void);

/* refusals.c: counts a refusal. Each account gets one record a second, with the last reason. */
void refusals_add(sd_event *event, uid_t uid, const char *reason);
void refusals_flush(void);

/* policy_watch.c: records the policy now and whenever it changes. */
int policy_watch_start(sd_event *event);
void policy_watch_stop(void);

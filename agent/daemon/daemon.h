/*
 * The daemon's first process. It accepts connections and passes each to its account's keeper. It
 * reads nothing that an account sends, and looks at no account's files.
 */
#pragma once

#include <sys/types.h>
#include <systemd/sd-event.h>

/* doorway.c: listens, on systemd's socket if there is one. *error is a line that the caller frees.
 */
int doorway_open(sd_event *event, char **error);
void doorway_close(void);

/* keepers.c: passes a copy of the connection on, starting the keeper if need be. Never blocks. */
int keepers_pass(sd_event *event, uid_t uid, int connection);

/* Starts a keeper for each sandbox that an earlier daemon left. */
void keepers_resume(sd_event *event);

void keepers_tell_of_policy(void);

/* Each ends with its last connection. */
void keepers_release(void);

/* refusals.c: counts a refusal. Each account gets one record a second, with the last reason. */
void refusals_add(sd_event *event, uid_t uid, const char *reason);
void refusals_flush(void);

/* policy_watch.c: records the policy now and whenever it changes. */
int policy_watch_start(sd_event *event);
void policy_watch_stop(void);

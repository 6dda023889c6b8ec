/*
 * The daemon's first process. It accepts connections and passes each to its account's broker. It
 * reads nothing that an account sends, and looks at no account's files.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <systemd/sd-event.h>

/* accounts.c: passes a copy of the connection to the account's broker, or else refuses. */
void accounts_pass(void *event, uid_t uid, int connection);

/* Starts a broker for each account that has a sandbox, an approval or a task. */
void accounts_resume(void);
void accounts_note_end(void *event, bool has_failed);

/* refusals.c: counts a refusal. Each account gets one record a second, with the last reason. */
void refusals_add(sd_event *event, uid_t uid, const char *reason);
void refusals_flush(void);

/* policy_watch.c: records the policy now and whenever it changes. */
int policy_watch_start(sd_event *event);

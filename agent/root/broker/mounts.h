/* A sandbox's views, and what the host's mounts and automounts mean for them. */
#pragma once

#include "agent/root/broker/broker.h"

/* Takes the descriptor of their state folder. */
int sandbox_open_views(struct broker *broker, int state, char **error);

/* Gives new views the ID map that the account's groups and the policy now ask for. */
int sandbox_map_views(struct broker *broker, char **error);

/* Does nothing if they are not open. */
void sandbox_close_views(struct broker *broker);

/* Catches up with the host's mounts, and waits for their next change. */
int sandbox_follow_mounts(struct broker *broker, char **error);

/* Gives the views in use the automount that is waited for. If any lacked it, makes a JOB_REPAIR. */
bool sandbox_bring_automount(struct broker *broker, struct wire_message *job);

/* Nobody gets past the point before this, so the rules are in place by then. */
void sandbox_answer_automount(struct broker *broker, bool is_ruled);

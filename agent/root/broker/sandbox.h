/*
 * An account's live sandbox: its base, views and network. *error is one line that the caller
 * frees. A call does nothing if there is no sandbox, unless it says so.
 */
#pragma once

#include "agent/root/broker/broker.h"

/* Takes up the sandbox that a predecessor left, or clears up after one that is gone. */
int sandbox_adopt(struct broker *broker, char **error);

/* Sees to it that there is a base, with a /proc of its own unless the host's will do. */
int sandbox_require(struct broker *broker, bool allow_host_proc, void (*meanwhile)(void *broker),
                    char **error);

/* Opens the network and the views, if they are not open, and holds the network to the ceiling. */
int sandbox_open(struct broker *broker, char **error);

/*
 * After sandbox_require(): that, and all else that a command needs besides its view. Gives
 * -EINPROGRESS until a later turn.
 */
int sandbox_prepare(struct broker *broker, char **error);

/* Closes an open network, and takes its published ports and ssh keys away. */
void sandbox_cut_off(struct broker *broker);

/* A command may be about to start. */
void sandbox_note_use(struct broker *broker);

/* For a helper: a connection on which the inspector answers questions, or a negative errno. */
int sandbox_open_questions(void *data);

/* Ends the sandbox and all that is in it. */
int sandbox_stop(struct broker *broker);

/* Leaves it running, for a successor. */
void sandbox_hand_over(struct broker *broker);

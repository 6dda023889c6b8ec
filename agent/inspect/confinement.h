/*
 * What the recorder and the watcher may do once they have started. Each is two processes. The child
 * reads what the account controls, as another user, and cannot write to what root owns. Its parent
 * writes the records, and so keeps uid 0, by which a reader knows that they are genuine.
 */
#pragma once

#include "agent/lib/paths.h"

#include <stdbool.h>
#include <sys/types.h>

struct confinement_ids {
    uid_t uid;
    gid_t gid;
};

#define CONFINEMENT_NO_USER "there is no user " PADDOCK_EGRESS_USER "; run `paddock setup`"

/* The user that the children become. */
int confinement_find_user(struct confinement_ids *user);

int confinement_enter_recorder(void);

/* It meets files as the account, with the groups that it has. Other threads keep no capability. */
int confinement_enter_inspector(struct confinement_ids user, struct confinement_ids account);

/* For the inspector, around the naming of a changed folder and the search for a socket's process.
 */
void confinement_pass_modes(bool passes);

int confinement_enter_watcher(void);
int confinement_enter_scanner(struct confinement_ids user);

/* The uid with whose rights this process looks at files. */
uid_t confinement_account(void);

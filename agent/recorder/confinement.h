/*
 * What the recorder and the watcher may do once they have started. Both keep uid 0, by which a
 * reader knows that a record is genuine. The filters refuse execve and mount, but both can still
 * write to what root owns, and so to the memory of root's processes.
 */
#pragma once

#include <sys/types.h>

/* Capabilities belong to a thread, so this comes before the second one starts. */
int confinement_limit_recorder(void);

/* The IDs are those of the account, as which the recorder looks up programs. */
int confinement_filter_recorder(uid_t uid, gid_t gid);

int confinement_enter_watcher(void);

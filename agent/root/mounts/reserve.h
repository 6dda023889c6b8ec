/*
 * The only changes that the file rules make on disk, all of them as the account. A missing name
 * cannot be mounted on, so something empty takes its place while the account has processes. Each is
 * logged in the data folder before it is made, so that it is removed after a crash too.
 */
#pragma once

#include "agent/lib/identity.h"
#include "agent/lib/plan_protocol.h"

#include <sys/stat.h>

struct reservations {
    const struct settings_account *account;
    int log; /* open for reading and appending; -1 for the account's in the data folder */
};

/* Whether the file rules ever make this change to a file of this name. */
bool reserve_is_usual(const char *path, enum reservation kind);
/* Makes or removes one name. `lines` are for RESERVE_EXCLUDE. The caller has assumed the account's
 * identity. */
int reserve_change(const struct reservations *reservations, int root, const char *path, bool own,
                   enum reservation kind, const char *lines);
/* Removes the account's reservations, except those that have gained content. */
void reserve_sweep(const struct reservations *reservations);
/* Opens, and first makes, a folder that only root can enter in the data folder. */
int reserve_open_data(const char *name);

/*
 * The only changes that the file rules make on disk, all of them as the account. A missing name
 * cannot be mounted on, so something empty takes its place while the account has processes. Each
 * is logged in the data folder before it is made, so that it is removed after a crash too.
 */
#pragma once

#include "agent/planner/files/layout.h"

/* Makes the layout's reservations and its folders in /tmp, and removes its unwanted files. */
int reserve_missing(struct layout *layout, char **error);

/* Removes the account's reservations, except those that have gained content. */
void reserve_sweep(const struct views_options *options);

/* Opens, and first makes, a folder that only root can enter in the data folder. */
int reserve_open_data(const char *name);

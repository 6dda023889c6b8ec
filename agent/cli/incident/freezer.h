/*
 * Pauses processes with the kernel's freezer, which no signal undoes. Each goes into a frozen group
 * below the one that it is in, so it stays in its unit and under its limits.
 */
#pragma once

#include <sys/types.h>

/* Each gives how many processes it found, or a negative errno. */
int freezer_pause(uid_t uid);
int freezer_resume(uid_t uid);

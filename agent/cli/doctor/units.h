/* Finds the system services that run a program as an account without Paddock's shell. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

/* Strongest first; ends with NULL. */
extern const char *const units_system_folders[];

/*
 * A new object that maps each such unit's name to the program. It reads unit files and
 * their drop-ins, and so works without systemd. A template counts for its enabled instances.
 */
json_t *units_skipping_shell(const char *const *folders, const char *account, uid_t uid);

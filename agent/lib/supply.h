/* The files that the policy names for their content: credentials, and CAs' certificates and keys.
 */
#pragma once

#include <stdbool.h>

#define SUPPLY_SIZE_MAX (1 << 20)

/*
 * Opens a regular file of up to 1 MiB. When root does, it and its folders must be root's and
 * writable by nobody else; and if it `is_secret`, readable by nobody else.
 */
int supply_open(const char *path, bool is_secret, char **error);
